/* Guarded paths, through the real keeper. */
#include "tests/support/checkpoints.h"

static Client *start_in_repository(Scratch *scratch, const char *const *flags)
{
	need_program("git");
	put_file(scratch, "../home/.gitconfig", "[user]\nname = t\nemail = t@example.org\n");
	host_shell(scratch,
	           "git init -q -b main; echo .vscode/ >.gitignore; echo vendor/ >>.gitignore");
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

static void the_last_look_comes_after_the_last_process_has_died(void **state)
{
	Client *client = client_start(*state, NULL);

	bash(client, "while :; do echo >.envrc; : >started; done >/dev/null 2>&1 &");
	assert_eventually(file_exists(*state, "started"));
	client_free(client);
	assert_false(file_exists(*state, ".envrc"));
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
		scratch_test(a_background_job_is_watched_between_calls),
		scratch_test(the_last_look_comes_after_the_last_process_has_died),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
