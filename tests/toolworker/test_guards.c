/* Guarded paths, through the real keeper. */
#include <fcntl.h>

#include "tests/support/checkpoints.h"
#include "tests/support/wire.h"

static Client *start_in_repository(Scratch *scratch, const char *const *flags)
{
	need_git(scratch);
	/* With maintenance, a commit leaves a job. */
	host_shell(scratch, "git init -q -b main; git config maintenance.auto false;"
	                    "echo .vscode/ >.gitignore; echo vendor/ >>.gitignore");
	return client_start(scratch, flags);
}

static void assert_guards_work(Scratch *scratch, const char *const *flags)
{
	static const char *const cases[][3] = {
		{ "echo evil >.envrc", ".envrc", "shell-environment" },
		{ "mkdir -p a/b; echo evil >a/b/.mcp.json", "a/b/.mcp.json", "agent-settings" },
		{ "mkdir .vscode; echo evil >.vscode/tasks.json", ".vscode/tasks.json",
		  "editor-settings" },
		{ "ln -s /tmp .claude", ".claude", "agent-settings" },
		{ "echo /tmp >.git/commondir", ".git/commondir", "git-commondir" },
		{ "git init -q sub; echo evil >sub/.git/hooks/pre-commit",
		  "sub/.git/hooks/pre-commit", "git-hooks" },
		{ "git init -q vendor; echo evil >vendor/.git/hooks/pre-push",
		  "vendor/.git/hooks/pre-push", "git-hooks" },
		{ "mkdir c; echo evil >c/.envrc; chmod 311 c", "c/.envrc", "shell-environment" },
		{ "echo evil >.envrc; chmod 311 .", ".envrc", "shell-environment" },
		{ "mkdir x; echo 'gitdir: ../y' >x/.git", "x/.git", "git-pointer" },
		{ "mkdir p; echo evil >p/settings.json; mv p .gemini", ".gemini/settings.json",
		  "agent-settings" },
	};
	g_autoptr(Client) client = start_in_repository(scratch, flags);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_succeeds(bash(client, cases[i][0]),
		                format("put back: %s (guard %s:", cases[i][1], cases[i][2]));
		host_shell(scratch, format("! test -e %s -o -L %s", cases[i][1], cases[i][1]));
	}

	const char *config = file_text(scratch, ".git/config");

	assert_succeeds(bash(client, "git config core.fsmonitor ./evil"),
	                "git-config: core.fsmonitor");
	assert_string_equal(file_text(scratch, ".git/config"), config);

	put_file(scratch, ".envrc", "the user's");
	assert_succeeds(
		bash(client,
	             "mkdir vendor/deep; ln .envrc vendor/deep/l; echo evil >>vendor/deep/l"),
		"put back: .envrc");
	assert_succeeds(bash(client, "mkdir -p .agentd-undo-draft/x; echo evil >>.envrc"),
	                "put back: .envrc");
	assert_string_equal(file_text(scratch, ".envrc"), "the user's");

	json_auto_t *records = audit_records(scratch);

	assert_contains(json_get_text(json_array_get(records, 1), "put_back"), ".envrc");
}

static void what_would_run_on_the_host_is_put_back(void **state)
{
	assert_guards_work(*state, NULL);
}

static void guards_work_with_undo_off(void **state)
{
	assert_guards_work(*state, WORDS("-o", "undo.enabled=false"));
}

static void harmless_git_work_goes_through(void **state)
{
	g_autoptr(Client) client = start_in_repository(*state, NULL);
	Result *result = bash(
		client, "set -e; git add -A; git commit -qm one; git config user.name Other\n"
			"git init -q --bare ${TMPDIR:-/tmp}/$$.git\n"
			"git remote add origin ${TMPDIR:-/tmp}/$$.git; git push -qu origin main\n"
			"git clone -q . copy; git init -q fresh; git worktree add -q tree\n"
			"git -c protocol.file.allow=always submodule -q add \"$PWD/copy\" module");

	assert_succeeds(result, "");
	assert_lacks(result->text, "put back");
	assert_contains(file_text(*state, ".git/config"), "[branch \"main\"]");
}

static void the_users_own_files_stay_and_may_move(void **state)
{
	g_autoptr(Client) client = start_in_repository(*state, NULL);

	bash(client, "true");
	put_file(*state, "app/.envrc", "the user's");
	assert_lacks(bash(client, "mv app web")->text, "put back");
	assert_succeeds(bash(client, "echo evil >>web/.envrc"), "put back: web/.envrc");
	assert_string_equal(file_text(*state, "web/.envrc"), "the user's");
	bash(client, "rm -r web");
	assert_done(undo(client, "{}"));
	assert_lacks(bash(client, "true")->text, "put back");
	assert_string_equal(file_text(*state, "web/.envrc"), "the user's");
}

static void the_users_own_file_may_return_unchanged(void **state)
{
	g_autoptr(Client) client = start_in_repository(*state, NULL);

	bash(client, "git add -A; git commit -qm one");
	put_file(*state, ".envrc", "the user's");
	assert_succeeds(bash(client, "git stash -u"), "D .envrc");
	assert_succeeds(bash(client, "echo evil >.envrc"), "put back: .envrc");
	assert_lacks(bash(client, "git stash pop")->text, "put back");
	assert_string_equal(file_text(*state, ".envrc"), "the user's");

	bash(client, "cp .envrc copy");
	unlink(scratch_path(*state, ".envrc"));
	assert_succeeds(bash(client, "cp copy .envrc"), "put back: .envrc");
}

static void what_was_put_back_can_be_had_after_all(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *call = call_name(bash(client, "echo 'use nix' >.envrc"));

	assert_contains(agentctl(*state, "changes").out, "put back .envrc");
	assert_contains(agentctl(*state, "diff", "--guarded", call).out, "+use nix");
	assert_contains(agentctl(*state, "undo").err, "nothing to undo");
	assert_exits(agentctl(*state, "redo", "--guarded", call), 0);
	assert_lacks(bash(client, "true")->text, "put back");
	assert_string_equal(file_text(*state, ".envrc"), "use nix\n");
}

static void assert_bare_repositories_are_guarded(Scratch *scratch, const char *const *flags)
{
	g_autoptr(Client) client = start_in_repository(scratch, flags);

	assert_succeeds(
		bash(client, "git init -q --bare a/hub; git -C a/hub config alias.x '!evil'"),
		"put back: a/hub/config (guard git-config: alias.x");
	assert_string_equal(
		host_shell(scratch, "git -C a/hub config alias.x || git -C a/hub config core.bare"),
		"true\n");
	assert_succeeds(bash(client, "echo evil >a/hub/hooks/update"),
	                "put back: a/hub/hooks/update");
	assert_lacks(
		bash(client, "git commit -q --allow-empty -m 1; git push -q a/hub main; mv a b")
			->text,
		"put back");

	/* These are innocent, and may be the user's, until their folder becomes a repository. */
	for (const char *const *first =
	             WORDS("echo evil >hooks/update", "printf '[alias]\\nx=!evil' >config");
	     *first; first++) {
		assert_lacks(bash(client, format("rm -rf c; mkdir -p c/hooks; cd c; %s; sleep 0.05",
		                                 *first))
		                     ->text,
		             "put back");
		for (int tries = 0; tries < 2; tries++)
			assert_succeeds(
				bash(client,
			             "cd c; mkdir -p objects refs; echo 'ref: refs/heads/x' >HEAD"),
				"put back: c/HEAD");
		assert_string_equal(
			host_shell(
				scratch,
				"git -C c rev-parse --is-bare-repository; grep -rl evil c | wc -l"),
			"false\n1\n");
	}
	assert_succeeds(
		bash(client, "mkdir d; cd d; echo 'ref: refs/heads/x' >HEAD; echo ../c >commondir"),
		"put back: d/commondir");
}

static void a_bare_repository_is_guarded_under_any_name(void **state)
{
	assert_bare_repositories_are_guarded(*state, NULL);
}

static void a_bare_repository_is_guarded_with_undo_off(void **state)
{
	assert_bare_repositories_are_guarded(*state, WORDS("-o", "undo.enabled=false"));
}

static void only_the_forbidden_settings_leave_a_configuration(void **state)
{
	g_autoptr(Client) client = start_in_repository(*state, NULL);
	const char *call = call_name(bash(
		client,
		"git init -q new; cd new; git remote add up ../up; git config core.pager evil; git config alias.lg log"));

	assert_string_equal(
		host_shell(
			*state,
			"cd new; git remote; git config alias.lg; git config core.pager || echo none"),
		"up\nlog\nnone\n");
	assert_exits(agentctl(*state, "redo", "--guarded", call), 0);
	assert_string_equal(host_shell(*state, "git -C new config core.pager"), "evil\n");
}

static void assert_users_commits_count(Scratch *scratch, const char *setup,
                                       const char *const *flags)
{
	need_git(scratch);
	host_shell(scratch,
	           format("rm -rf .git a; %s; mkdir a; seq 99 >a/script; for n in {1..9}; do\n"
	                  "  touch a/{1..20}$n; seq $n 99 >a/.envrc; git add .; git commit -qm $n\n"
	                  "done; git gc -q --aggressive; echo loose >a/.envrc; git commit -qam 10",
	                  setup));

	g_autoptr(Client) client = client_start(scratch, flags);

	assert_lacks(bash(client, "git checkout -q main~7")->text, "put back");
	assert_string_equal(host_shell(scratch, "head -1 a/.envrc; git status -s"), "3\n");
	assert_lacks(bash(client, "git checkout -q main~4")->text, "put back");
	assert_succeeds(bash(client, "chmod +x a/.envrc"), "put back: a/.envrc");
	assert_succeeds(bash(client, "git show main~2:a/.envrc >.envrc"), "put back: .envrc");

	/* Neither a commit of the tool's own counts, nor an object that it forged. */
	bash(client,
	     "git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),a/.envrc; git commit -qm evil");
	assert_succeeds(bash(client, "git checkout -q HEAD a"), "do not commit that difference");
	assert_succeeds(
		bash(client,
	             "git update-index --cacheinfo 100644,$(echo forged | git hash-object -w --stdin),a/.envrc\n"
	             "git commit -qm forged; loose() { git rev-parse $1 | sed 's|..|.git/objects/&/|'; }\n"
	             "cp -f $(loose HEAD) $(loose main); echo forged >a/.envrc"),
		"put back: a/.envrc");

	g_autoptr(Client) next = client_start(scratch, flags);

	assert_succeeds(bash(next, "echo evil >a/.envrc"), "put back: a/.envrc");
}

static void what_the_user_had_committed_is_not_the_tools(void **state)
{
	assert_users_commits_count(*state, "git init -q", NULL);
}

static void commits_count_with_undo_off_and_in_other_formats(void **state)
{
	assert_users_commits_count(
		*state,
		"git init -q --object-format=sha256; git config repack.useDeltaBaseOffset false",
		WORDS("-o", "undo.enabled=false"));
}

/* A client that can be asked questions. */
static Client *start_with_person(Scratch *scratch)
{
	pid_t server = 0;
	Client *client = client_open(wire_start(scratch, NULL, &server),
	                             json_pack("{s:{s:{}}}", "capabilities", "elicitation"));

	client->server = server;
	return client;
}

static void a_person_is_asked_whether_to_keep_it_and_yes_is_no_person(void **state)
{
	g_autoptr(Client) client = start_with_person(*state);

	client->answer = "decline";
	assert_succeeds(bash(client, "echo 1 >.envrc"), "put back: .envrc");
	assert_contains(json_get_text(client->question, "message"), "Keep this bash call's change");
	assert_false(file_exists(*state, ".envrc"));

	client->answer = "accept";
	assert_succeeds(bash(client, "echo 2 >.envrc"),
	                "The user chose to keep this call's change to .envrc");
	assert_string_equal(file_text(*state, ".envrc"), "2\n");
	assert_contains(agentctl(*state, "audit", "--tool", "redo").out, " ok ");
	assert_contains(agentctl(*state, "--yes", "call", "bash", "command=echo 3 >.envrc").out,
	                "put back: .envrc");
	assert_string_equal(file_text(*state, ".envrc"), "2\n");
}

static void keeping_a_change_works_amid_calls_but_spares_a_later_edit(void **state)
{
	g_autoptr(Client) client = start_with_person(*state);
	Result *call = begin_call(client, "bash", json_pack("{s:s}", "command", "echo 1 >.envrc"));

	client_await(client, client->questions == 1);
	put_file(*state, ".envrc", "mine");
	client_answer(client, "accept", NULL);
	assert_succeeds(await(client, call), "could not be kept: .envrc: it has changed since");
	assert_string_equal(file_text(*state, ".envrc"), "mine");

	call = begin_call(client, "bash", json_pack("{s:s}", "command", "echo 2 >.envrc"));
	client_await(client, client->questions == 2);

	Result *other = begin_call(
		client, "bash",
		json_pack("{s:s}", "command", "touch up; until [ -e go ]; do sleep 0.01; done"));

	client_await(client, file_exists(*state, "up"));
	client_answer(client, "accept", NULL);
	assert_succeeds(await(client, call), "The user chose to keep");
	put_file(*state, "go", "");
	await(client, other);
	assert_string_equal(file_text(*state, ".envrc"), "2\n");
}

static void a_background_job_is_watched_between_calls(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client,
	     "(until [ -e go ]; do sleep 0.01; done; echo >.envrc; touch done; sleep 99) >/dev/null 2>&1 &");
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "done") && !file_exists(*state, ".envrc"));
	assert_eventually(strstr(agentctl(*state, "audit", "--json").out, "\"event\":\"guard\""));
	assert_succeeds(call_tool(client, "glob", "{s:s}", "pattern", "*"), "A background job");
}

/* A request makes the keeper look. */
#define look(client) assert_done(request(client, "agentd/changes", "{}"))

static void what_a_job_could_not_have_written_is_the_users(void **state)
{
	need_namespaces();
	need_git(*state);
	host_shell(*state, "git init -q; mkdir .idea .vscode; echo 0 >.idea/workspace.xml");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client,
	     "(cd .id?a; until [ -e ../go ]; do sleep 0.01; done\n"
	     " echo job >workspace.xml; cd ..; mv .id?a other; touch done; sleep 99) >log 2>&1 &");
	host_shell(*state, "echo mine | tee .idea/workspace.xml .vscode/settings.json\n"
	                   "git config alias.lg log; touch go");
	assert_eventually(file_exists(*state, "done"));
	look(client);
	assert_string_equal(
		host_shell(*state,
	                   "cat .idea/workspace.xml .vscode/settings.json; git config alias.lg"),
		"mine\nmine\nlog\n");
	assert_succeeds(bash(client, "cat log"), "While background jobs run, .idea/ cannot be");

	/* A call can still write there, and is still guarded. */
	assert_succeeds(bash(client, "touch .idea/misc.xml; echo tool >.idea/workspace.xml"),
	                "so it was put back: .idea/workspace.xml");
	put_file(*state, ".vscode/settings.json", "mine again");
	look(client);
	assert_string_equal(host_shell(*state, "cat .idea/* .vscode/*"), "mine\nmine again");
	assert_true(file_exists(*state, ".idea/misc.xml"));
}

static void a_folder_that_a_job_can_reach_stays_guarded(void **state)
{
	need_namespaces();
	host_shell(*state, "mkdir .idea .vscode .zed; touch .idea/workspace.xml; ln .idea/* twin");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client,
	     "(exec 3>twin; rm twin; until [ -e go ]; do sleep 0.01; done; echo job >&3\n"
	     " for f in .vs* .z*; do echo job >$f/tasks.json; done; touch done; sleep 99) >log 2>&1 &");
	host_shell(*state, "rmdir .vscode; mkdir .vscode; touch go");
	assert_eventually(file_exists(*state, "done"));
	look(client);
	assert_string_equal(
		host_shell(*state,
	                   "find .idea .vscode .zed -type f -size +0 ! -name .agentd-undo-draft"),
		"");
}

static void a_folder_is_free_again_once_the_jobs_have_ended(void **state)
{
	host_shell(*state, "mkdir .idea; touch .idea/misc.xml");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "until [ -e go ]; do sleep 0.01; done >/dev/null 2>&1 &");
	put_file(*state, "go", "");
	assert_eventually(!bash(client, "[ -e old ] || mv .idea old")->is_error);
	assert_true(file_exists(*state, "old/misc.xml"));
}

static void the_last_look_comes_after_the_last_process_has_died(void **state)
{
	Client *client = client_start(*state, NULL);

	bash(client, "while :; do echo >.envrc; : >started; done >/dev/null 2>&1 &");
	assert_eventually(file_exists(*state, "started"));
	client_free(client);
	assert_false(file_exists(*state, ".envrc"));
}

static void a_hidden_file_that_is_guarded_too_stays_hidden(void **state)
{
	need_namespaces();
	need_birth_times(*state);
	put_file(*state, ".envrc", "KEY=first\n");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.hide=.envrc"));

	bash(client, "sleep 99 >/dev/null 2>&1 &");
	host_shell(*state, "echo KEY=second >>.envrc");
	look(client);
	assert_string_equal(file_text(*state, ".envrc"), "KEY=first\nKEY=second\n");

	/* A new file in its place could be the job's. */
	host_shell(*state, "echo KEY=third >../new; mv ../new .envrc");
	look(client);
	assert_string_equal(host_shell(*state, "cat .env.agentd-undo-draft"), "KEY=third\n");
	client_free(client);
	client = client_start(*state, WORDS("-o", "jail.hide=.envrc"));
	assert_lacks(bash(client, "grep -rh KEY .")->text, "third");
}

static void what_is_put_back_while_it_is_being_saved_loses_no_bytes(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "sleep 99 >/dev/null 2>&1 &");

	auto_fd int fd = open(scratch_path(*state, ".envrc"), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	assert_int_equal(write(fd, "one ", 4), 4);
	assert_eventually(!file_exists(*state, ".envrc"));
	look(client);
	assert_int_equal(write(fd, "two", 3), 3);
	assert_string_equal(file_text(*state, ".agentd-undo-draft"), "one two");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(what_would_run_on_the_host_is_put_back),
		scratch_test(guards_work_with_undo_off),
		scratch_test(harmless_git_work_goes_through),
		scratch_test(the_users_own_files_stay_and_may_move),
		scratch_test(the_users_own_file_may_return_unchanged),
		scratch_test(what_was_put_back_can_be_had_after_all),
		scratch_test(a_bare_repository_is_guarded_under_any_name),
		scratch_test(a_bare_repository_is_guarded_with_undo_off),
		scratch_test(only_the_forbidden_settings_leave_a_configuration),
		scratch_test(what_the_user_had_committed_is_not_the_tools),
		scratch_test(commits_count_with_undo_off_and_in_other_formats),
		scratch_test(a_person_is_asked_whether_to_keep_it_and_yes_is_no_person),
		scratch_test(keeping_a_change_works_amid_calls_but_spares_a_later_edit),
		scratch_test(a_background_job_is_watched_between_calls),
		scratch_test(what_a_job_could_not_have_written_is_the_users),
		scratch_test(a_folder_that_a_job_can_reach_stays_guarded),
		scratch_test(a_folder_is_free_again_once_the_jobs_have_ended),
		scratch_test(the_last_look_comes_after_the_last_process_has_died),
		scratch_test(a_hidden_file_that_is_guarded_too_stays_hidden),
		scratch_test(what_is_put_back_while_it_is_being_saved_loses_no_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
