#include "tests/support/checkpoints.h"

static void a_call_says_what_it_changed_in_its_result_and_its_record(void **state)
{
	put_file(*state, "src/a.c", "a");
	put_file(*state, "old.c", "old");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo 1 >src/a.c; echo 2 >b.c; rm old.c"),
	                "[changed 3 files: A b.c, D old.c, M src/a.c]");
	assert_lacks(bash(client, "touch b.c; echo 2 >b.c; echo >tmp; rm tmp")->text, "changed");
	assert_succeeds(bash(client, "mkdir many; touch many/{100..199}"),
	                "A many/109, and 90 more]");

	json_auto_t *records = audit_records(*state);

	assert_string_equal(json_get_text(json_array_get(records, 1), "changes"),
	                    "changed 3 files: A b.c, D old.c, M src/a.c");
}

static void a_whole_source_tree_comes_back_after_a_restart(void **state)
{
	host_shell(*state,
	           "cp -r '" SOURCE_DIR "'/{agentd,common,docs,run,toolworker} .; mkdir empty\n"
	           "ln -s nowhere link; printf '\\0\\377' >$'odd \\n\\e[31m\\xff'; chmod 555 docs");

	const char *before = tree_of(*state);

	assert_exits(
		agentctl(*state, "--yes", "call", "bash", "command=chmod u+w docs; rm -rf ./*"), 0);
	assert_string_equal(tree_of(*state), "");
	assert_contains(assert_exits(agentctl(*state, "undo"), 0).out, "Undid ");
	assert_string_equal(tree_of(*state), before);
	assert_exits(agentctl(*state, "redo"), 0);
	assert_string_equal(tree_of(*state), "");
	assert_contains(assert_exits(agentctl(*state, "redo"), 1).err, "nothing to redo");
	assert_contains(agentctl(*state, "audit", "--tool", "undo").out, " ok ");
}

static void a_later_change_stops_an_undo_and_force_can_be_undone(void **state)
{
	put_file(*state, "a", "0");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "printf 1 >a; printf 1 >b");
	put_file(*state, "a", "the user's");
	assert_contains(undo(client, "{}"),
	                "refused: a: it has changed since. Nothing was touched");
	assert_true(file_exists(*state, "b"));
	assert_done(undo(client, "{'force':true}"));
	assert_string_equal(file_text(*state, "a"), "0");

	put_file(*state, "a", "the user's second");
	assert_contains(redo(client, "{}"), "refused: a: it has changed since");
	assert_done(redo(client, "{'force':true}"));
	assert_string_equal(file_text(*state, "a"), "the user's");
	assert_done(undo(client, "{}"));
	assert_string_equal(file_text(*state, "a"), "the user's second");
}

static void what_changes_between_calls_is_nobodys(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *first = call_name(bash(client, "mkdir d; printf 1 >d/a; printf 1 >b"));

	bash(client, "(until [ -e go ]; do sleep 0.01; done; touch by-job) >/dev/null 2>&1 &");
	put_file(*state, "d/mine", "");
	put_file(*state, "b", "the user's");
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "by-job"));
	assert_succeeds(bash(client, "printf 2 >>b"), "[changed 1 file: M b]");
	assert_contains(undo(client, format("{'call':'%s'}", first)),
	                "b: it was also changed between the calls");
	assert_contains(undo(client, format("{'call':'%s','force':true}", first)),
	                "it holds files that undo must leave");
	assert_string_equal(host_shell(*state, "find . -type f | sort"),
	                    "./by-job\n./d/mine\n./go\n");
}

static void calls_that_overlapped_need_force_even_on_two_toolworkers(void **state)
{
	g_autoptr(Client) slow = client_start(*state, NULL), quick = client_start(*state, NULL);
	Result *long_call = begin_call(
		slow, "bash",
		json_pack("{s:s}", "command",
	                  "touch a; until [ -e b ] && [ ! -e hold ]; do sleep 0.01; done"));

	put_file(*state, "hold", "");
	assert_eventually(file_exists(*state, "a"));
	assert_succeeds(bash(quick, "touch b"), "[changed 1 file: A b]");
	assert_contains(undo(quick, "{}"), "refused: a call is running");
	unlink(scratch_path(*state, "hold"));
	assert_succeeds(await(slow, long_call), "A a, A b");
	assert_contains(long_call->text, "That is uncertain: another call ran at the same time");
	assert_contains(agentctl(*state, "audit", "--json").out, "\"uncertain\":true");
	assert_contains(undo(quick, "{}"), "ran at the same time");
	assert_done(undo(quick, "{'force':true}"));
	assert_true(file_exists(*state, "a") && !file_exists(*state, "b"));
}

static void a_folder_swapped_for_a_link_leads_nowhere(void **state)
{
	put_file(*state, "d/a", "inside");
	put_file(*state, "../outside/b", "outside");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "rm d/a; echo outside >d/b");
	host_shell(*state, "rm -r d; ln -s ../outside d");
	assert_contains(undo(client, "{}"), "refused: d/a: its folder is now a file or a link");
	assert_contains(undo(client, "{'force':true}"), "\"left_count\":1");
	assert_string_equal(host_shell(*state, "ls ../outside"), "b\n");
}

static void what_is_not_tracked_is_named_and_left(void **state)
{
	put_file(*state, ".gitignore", "node_modules/\n*.log\n");
	put_file(*state, "node_modules/a.js", "a");
	put_file(*state, "run.log", "log");
	host_shell(*state, "head -c 2000 /dev/zero >big");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_file_size=1K"));

	assert_lacks(bash(client, "echo b >node_modules/a.js")->text, "changed");
	assert_succeeds(
		bash(client, "rm -r node_modules run.log; mv big moved"),
		"D big, A moved, D node_modules/, D run.log; undo does not track big, moved, node_modules/]");
	assert_contains(
		undo(client, "{}"),
		"\"node_modules/\",\"note\":\"it is an ignored folder that can be rebuilt\"");
	assert_string_equal(host_shell(*state, "ls"), "big\nrun.log\n");
}

static void what_was_moved_out_of_an_untracked_folder_is_not_removed(void **state)
{
	put_file(*state, ".gitignore", "dist/\n");
	put_file(*state, "dist/set/only", "the only copy");
	put_file(*state, "src/a", "a");
	put_file(*state, "b", "b");
	need_birth_times(*state);
	host_shell(*state, "sleep 0.3");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(
		bash(client,
	             "mkdir old; mv dist/set old; mv src lib; mv b c; cp c b; ln lib/a d; touch old/new"),
		"undo does not track old/set/only]");
	assert_contains(undo(client, "{}"), "it was moved here from a place that is not tracked");
	assert_string_equal(host_shell(*state, "find * -type f | sort"),
	                    "b\nold/set/only\nsrc/a\n");
}

static void a_closed_folder_hides_no_change(void **state)
{
	put_file(*state, "src/deep/a", "a");

	const char *before = tree_of(*state);
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = bash(client, "echo 2 >src/deep/a; chmod 644 src/deep; chmod 000 src");

	assert_succeeds(result, "M src/deep/a]");
	assert_contains(result->text, "The folder src/ was given u+rx again");
	assert_done(undo(client, "{}"));
	assert_string_equal(tree_of(*state), before);

	host_shell(*state, "chmod 000 src");
	assert_succeeds(bash(client, "touch src"), "it could not be read (first at src)");
	assert_string_equal(host_shell(*state, "stat -c %a src; chmod 755 src"), "0\n");
}

static void a_folder_that_stops_being_tracked_between_calls_is_named(void **state)
{
	put_file(*state, "build/a", "a");
	put_file(*state, ".git/info/exclude", "");
	assert_exits(agentctl(*state, "call", "bash", "command=true"), 0);
	put_file(*state, ".git/info/exclude", "build\n");
	assert_contains(
		agentctl(*state, "call", "bash", "command=true").out,
		"Undo has stopped tracking build/: it is an ignored folder that can be rebuilt");
}

static void editing_gitignore_changes_no_tracking_in_that_call(void **state)
{
	put_file(*state, ".gitignore", "dist/\n");
	put_file(*state, "dist/lib", "lib");
	put_file(*state, "target/a", "a");
	put_file(*state, "target/b", "b");

	const char *before = tree_of(*state);
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = bash(client, "echo target/ >.gitignore; rm target/a; echo 2 >target/b");

	assert_succeeds(result, "[changed 3 files: M .gitignore, D target/a, M target/b]");
	assert_contains(result->text, "Undo will stop tracking target/: it is an ignored folder");
	assert_succeeds(bash(client, "echo 2 >dist/lib"), "[changed 1 file: M dist/lib]");
	assert_done(undo(client, "{}"));
	assert_done(undo(client, "{}"));
	assert_string_equal(tree_of(*state), before);
}

static void secrets_never_enter_the_store(void **state)
{
	put_file(*state, ".env", "SECRET-ONE");
	put_file(*state, "plain", "PUBLIC");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo SECRET-$((2+3)) >.env.local"),
	                "undo does not track .env.local");
	assert_contains(agentctl(*state, "diff").out,
	                "# .env.local is not shown: it is a hidden secret");

	const char *found =
		host_shell(*state, format("cat '%s'* | grep -aoE 'PUBLIC|SECRET-(ONE|5)' | sort -u",
	                                  store_path(*state)));

	assert_string_equal(found, "PUBLIC\n");
}

static void hidden_files_never_enter_the_store_however_they_are_named(void **state)
{
	need_namespaces();
	put_file(*state, "keys/id", "SECRET");
	put_file(*state, "a/real", "SECRET");
	put_file(*state, "by-path", "SECRET");
	put_file(*state, "plain", "PUBLIC");
	host_shell(*state, "mkdir z; ln -s ../a/real z/.env");

	g_autoptr(Client) client = client_start(
		*state, WORDS("-o", format("jail.hide=keys;%s", scratch_path(*state, "by-path"))));

	bash(client, "true");
	assert_string_equal(
		host_shell(*state, format("cat '%s'* | grep -aoE 'PUBLIC|SECRET' | sort -u",
	                                  store_path(*state))),
		"PUBLIC\n");
}

static void changes_that_inotify_hides_are_seen(void **state)
{
	need_program("python3");
	host_shell(*state, "echo one >a; ln a b; echo one >mapped; mkdir d; echo kept >d/kept");

	const char *before = tree_of(*state);
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo two >a"), "M a, M b]");
	assert_succeeds(
		bash(client,
	             "python3 -c \"import mmap; f = open('mapped', 'r+b'); mmap.mmap(f.fileno(), 0)[0] = 65\""),
		"M mapped]");
	/* More events than the queue holds, and then one that matters. */
	assert_succeeds(
		bash(client,
	             "n=$(</proc/sys/fs/inotify/max_queued_events)\n"
	             "for ((i = 0; i < n / 2 + 9; i++)); do : >>x; : >>y; done; rm x y d/kept"),
		"[changed 1 file: D d/kept]");
	for (int i = 0; i < 3; i++)
		assert_done(undo(client, "{}"));
	assert_string_equal(tree_of(*state), before);
}

static void without_enough_watches_it_rescans(void **state)
{
	need_namespaces();
	put_file(*state, "a/b/c/file", "1");
	scratch_setenv(*state, "AGENTCTL", PROGRAM("agentctl"));

	struct run run = run_program(
		*state,
		WORDS("unshare", "-Ur", "sh", "-c",
	              "echo 1 >/proc/sys/user/max_inotify_watches && echo limited && "
	              "$AGENTCTL -o jail.isolation=landlock call bash 'command=echo 2 >a/b/c/file'"));

	if (!strstr(run.out, "limited"))
		skip_because("cannot lower the limit on watches: %s", run.err);
	assert_contains(run.out, "[changed 1 file: M a/b/c/file]");
}

static void tracking_never_lapses_silently(void **state)
{
	host_shell(*state, "for d in a b c; do mkdir -p $d/e; touch $d/{1..20}; done");

	g_autoptr(Client) crowded = client_start(*state, WORDS("-o", "undo.max_files=30"));

	assert_succeeds(bash(crowded, "true"),
	                "miss part of the workspace: the workspace has more than undo.max_files");
	assert_lacks(bash(crowded, "true")->text, "undo");

	g_autoptr(Client) full = client_start(*state, WORDS("-o", "undo.max_size=1M"));

	assert_succeeds(bash(full, "head -c 2000000 /dev/urandom >big"),
	                "the store had reached undo.max_size");
}

static void old_checkpoints_are_pruned_by_size_and_by_age(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_size=2M"));
	bool was_told = false;

	for (int i = 0; i < 30; i++) {
		Result *result = bash(client, "head -c 150000 /dev/urandom >noise");

		assert_lacks(result->text, "does not track");
		was_told |=
			strstr(result->text, "The oldest calls can no longer be undone") != NULL;
	}
	assert_true(was_told);
	assert_done(undo(client, "{}"));
	assert_contains(agentctl(*state, "-o", "undo.keep_days=0", "changes").err,
	                "No call has changed");
}

/* A guard's repair shows that the keeper has had another look. */
#define BETWEEN_LOOKS(work) \
	"for i in {1..9}; do " work "; touch .envrc; while [ -e .envrc ]; do sleep 0.01; done; done"

static void a_busy_job_does_not_crowd_calls_out_of_the_store(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_size=2M"));
	const char *first = call_name(bash(client, "head -c 300000 /dev/urandom >log"));

	bash(client,
	     "(until [ -e go ]; do sleep 0.01; done; " BETWEEN_LOOKS(
		     "date +%N | cat log - >new; mv new cache") "; touch done; sleep 99) >/dev/null 2>&1 &");
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "done"));

	Result *result = bash(client, BETWEEN_LOOKS("echo >>log"));

	assert_succeeds(result, "[changed 1 file: M log]");
	assert_lacks(result->text, "[undo:");
	assert_done(undo(client, format("{'call':'%s'}", first)));
	assert_false(file_exists(*state, "log"));
}

static void a_turn_is_undone_whole_and_the_model_hears_of_it(void **state)
{
	script_model(*state, RUNS("touch a"), RUNS("touch b"), SAYS("Done."));
	assert_exits(agentctl(*state, "call", "bash", "command=touch earlier"), 0);

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "true");
	assert_exits(agentctl(*state, "ask", "go"), 0);
	assert_exits(agentctl(*state, "undo", "--turn"), 0);
	assert_string_equal(host_shell(*state, "ls"), "earlier\n");
	assert_succeeds(bash(client, "true"),
	                "Before this call the user's undo changed 2 files: D a, D b");
}

static void undo_is_no_tool_and_a_slip_in_its_parameters_undoes_nothing(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "touch a");
	assert_fails(call_tool(client, "undo", "{}"), "Unknown tool");
	assert_contains(undo(client, "{'cal':'1234'}"), "refused: the parameters are");
	assert_contains(undo(client, "{'call':1234}"), "refused: 'call' has the wrong type");
	assert_contains(undo(client, "{'call':'zz'}"), "refused: no call named 'zz'");
	assert_contains(undo(client, "{'only_uid':0}"), "refused: the parameters are");
	assert_true(file_exists(*state, "a"));
}

static void what_root_restores_belongs_to_the_workspaces_owner(void **state)
{
	if (geteuid() != 0)
		skip_because("it takes root to give a workspace away");
	host_shell(*state, "mkdir d; echo a >d/a; chown -R 4242:4242 .; chmod 755 ..");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "rm -r d"), "D d/a");
	assert_done(undo(client, "{}"));
	assert_string_equal(host_shell(*state, "stat -c %u:%g d d/a"), "4242:4242\n4242:4242\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_call_says_what_it_changed_in_its_result_and_its_record),
		scratch_test(a_whole_source_tree_comes_back_after_a_restart),
		scratch_test(a_later_change_stops_an_undo_and_force_can_be_undone),
		scratch_test(what_changes_between_calls_is_nobodys),
		scratch_test(calls_that_overlapped_need_force_even_on_two_toolworkers),
		scratch_test(a_folder_swapped_for_a_link_leads_nowhere),
		scratch_test(what_is_not_tracked_is_named_and_left),
		scratch_test(what_was_moved_out_of_an_untracked_folder_is_not_removed),
		scratch_test(a_closed_folder_hides_no_change),
		scratch_test(a_folder_that_stops_being_tracked_between_calls_is_named),
		scratch_test(editing_gitignore_changes_no_tracking_in_that_call),
		scratch_test(secrets_never_enter_the_store),
		scratch_test(hidden_files_never_enter_the_store_however_they_are_named),
		scratch_test(changes_that_inotify_hides_are_seen),
		scratch_test(without_enough_watches_it_rescans),
		scratch_test(tracking_never_lapses_silently),
		scratch_test(old_checkpoints_are_pruned_by_size_and_by_age),
		scratch_test(a_busy_job_does_not_crowd_calls_out_of_the_store),
		scratch_test(a_turn_is_undone_whole_and_the_model_hears_of_it),
		scratch_test(undo_is_no_tool_and_a_slip_in_its_parameters_undoes_nothing),
		scratch_test(what_root_restores_belongs_to_the_workspaces_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
