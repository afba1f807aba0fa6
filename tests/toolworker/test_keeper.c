/* The keeper's life: its first checkpoint, its death, and its store. */
#include <signal.h>

#include "tests/support/checkpoints.h"

static void kill_keeper(const Client *client)
{
	pid_t keeper = keeper_of(client);

	assert_int_not_equal(keeper, 0);
	kill(keeper, SIGKILL);
	assert_eventually(!is_alive(keeper));
}

static void reads_do_not_wait_for_the_keeper_and_changes_do(void **state)
{
	put_file(*state, "a", "text");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_eventually(keeper_of(client));
	kill(keeper_of(client), SIGSTOP);
	assert_succeeds(call_tool(client, "read_file", "{s:s}", "path", "a"), "text");

	Result *change = begin_call(client, "bash", json_pack("{s:s}", "command", "rm a"));

	assert_done(request(client, "ping", "{}"));
	assert_false(change->done);
	assert_true(file_exists(*state, "a"));
	kill(keeper_of(client), SIGCONT);
	assert_succeeds(await(client, change), "D a");
}

static void a_call_cancelled_before_it_ran_leaves_its_notices_to_the_next(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "touch a"), "A a");
	assert_exits(agentctl(*state, "undo"), 0);
	kill(keeper_of(client), SIGSTOP);

	Result *call = begin_call(client, "bash", json_pack("{s:s}", "command", "touch ran"));

	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", call->id));
	assert_done(request(client, "ping", "{}"));
	kill(keeper_of(client), SIGCONT);
	assert_succeeds(bash(client, "true"),
	                "Before this call the user's undo changed 1 file: D a");
	assert_false(file_exists(*state, "ran"));
}

static void a_call_whose_keeper_died_can_still_be_undone(void **state)
{
	put_file(*state, "a", "text");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *call =
		begin_call(client, "bash",
	                   json_pack("{s:s}", "command",
	                             "rm a; touch .envrc; until [ -e go ]; do sleep 0.01; done"));

	assert_eventually(sd_event_run(client->loop, 0) >= 0 && file_exists(*state, ".envrc"));
	kill_keeper(client);
	put_file(*state, "go", "");
	assert_succeeds(await(client, call), "[changed 2 files: D a, A go]");
	assert_false(file_exists(*state, ".envrc"));
	assert_done(undo(client, "{}"));
	assert_string_equal(file_text(*state, "a"), "text");
}

static void a_job_whose_keeper_died_stays_guarded(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client,
	     "(until [ -e go ]; do sleep 0.01; done; touch .envrc done; sleep 99) >/dev/null 2>&1 &");
	assert_done(
		request(client, "agentd/changes", "{}")); /* so the keeper has heard of the job */
	kill_keeper(client);
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "done") && !file_exists(*state, ".envrc"));
}

static void ignore_reply(void *context, json_t *result, const GError *error)
{
}

static void an_undo_that_is_cut_short_is_finished_by_the_next_keeper(void **state)
{
	host_shell(*state, "mkdir d; for i in {1000..4000}; do echo $i >d/$i; done");

	const char *before = tree_of(*state);
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "rm -r d"), "changed 3001 files");

	pid_t keeper = keeper_of(client);

	rpc_request(client->rpc, "agentd/undo", json_object(), ignore_reply, NULL);
	for (int tries = 0; tries < 100000 && !file_exists(*state, "d/1010"); tries++)
		g_usleep(100);
	kill(keeper, SIGKILL);
	assert_eventually(!is_alive(keeper));
	if (file_exists(*state, "d/4000"))
		skip_because("the undo was over before it could be cut short");
	assert_contains(agentctl(*state, "changes").err,
	                "An undo that was cut short has been finished");
	assert_string_equal(tree_of(*state), before);
	assert_exits(agentctl(*state, "redo"), 0);
	assert_string_equal(tree_of(*state), "");
}

static void a_workspace_that_is_made_anew_is_tracked_anew(void **state)
{
	g_autoptr(Client) old = client_start(*state, NULL);

	bash(old, "sleep 99 >/dev/null 2>&1 &");
	host_shell(
		*state,
		"here=$PWD; cd ..; mv \"$here\" moved; mkdir \"$here\"; echo new | tee \"$here\"/{a,.envrc}");
	assert_fails(bash(old, "touch unseen"), "the workspace has been removed or replaced");
	/* The old jail may take a moment to end. */
	assert_eventually(!bash(old, "true")->is_error);
	assert_succeeds(bash(old, "rm a"), "[changed 1 file: D a]");
	assert_done(undo(old, "{}"));
	assert_string_equal(file_text(*state, "a"), "new\n");
	assert_true(file_exists(*state, ".envrc"));
}

/* Hashing 16 GB outlasts the test on any machine. The files are holes, and alike, so they need no
 * disk. */
static void a_long_first_checkpoint_shows_progress_and_can_be_cancelled(void **state)
{
	host_shell(*state, "truncate -s 16M hole{1..999}");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *change = begin_call(client, "bash", json_pack("{s:s}", "command", "touch ran"));

	assert_eventually(sd_event_run(client->loop, 0) >= 0 &&
	                  strstr(client->progress->str, "Making the first checkpoint: "));
	assert_succeeds(call_tool(client, "glob", "{s:s}", "pattern", "hole1"), "hole1");
	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", change->id));
	assert_done(request(client, "ping", "{}"));
	host_shell(*state, "rm hole*");
	assert_succeeds(bash(client, "touch next"), "[changed 1 file: A next]");
	assert_false(file_exists(*state, "ran"));
	assert_done(undo(client, "{}"));
}

static void a_file_tool_does_not_wait_for_the_first_checkpoint(void **state)
{
	host_shell(*state, "truncate -s 16M hole{1..999}; mkdir z; echo old >z/a");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(
		call_tool(client, "write_file", "{s:s, s:s}", "path", "z/a", "content", "new"),
		"[changed 1 file: M z/a]");
	assert_succeeds(
		call_tool(client, "write_file", "{s:s, s:s}", "path", ".envrc", "content", ""),
		"put back: .envrc");

	Result *command = begin_call(client, "bash", json_pack("{s:s}", "command", "true"));

	assert_eventually(sd_event_run(client->loop, 0) >= 0 &&
	                  strstr(client->progress->str, "Making the first checkpoint: "));
	host_shell(*state, "rm hole*");
	await(client, command);
	assert_done(undo(client, "{}"));
	assert_string_equal(file_text(*state, "z/a"), "old\n");
}

static const char *hasty_boot(Scratch *scratch)
{
	return host_shell(scratch, format("tail -c +9 '%s-locks' | tr -d '\\0' | wc -c",
	                                  store_path(scratch)));
}

static void a_first_checkpoint_that_a_power_cut_tore_is_made_again(void **state)
{
	host_shell(*state, "truncate -s 16M hole{1..999}; echo 1 >a");

	Client *client = client_start(*state, NULL);

	begin_call(client, "bash", json_pack("{s:s}", "command", "true"));
	assert_eventually(sd_event_run(client->loop, 0) >= 0 && client->progress->len > 0 &&
	                  atoi(hasty_boot(*state)) > 0);
	crash(client);
	host_shell(
		*state,
		format("rm hole*; store='%s'; echo torn | tee \"$store\" \"$store-wal\"\n"
	               "printf 'another boot id.' | dd of=\"$store-locks\" bs=1 seek=8 conv=notrunc",
	               store_path(*state)));
	assert_exits(agentctl(*state, "call", "bash", "command=rm a"), 0);
	assert_exits(agentctl(*state, "undo"), 0);
	assert_string_equal(file_text(*state, "a"), "1\n");
}

static void a_store_that_holds_a_call_is_never_written_in_haste(void **state)
{
	host_shell(*state, "truncate -s 16M hole{1..999}");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_eventually(
		g_file_test(format("%s/undo", ((Scratch *)*state)->state), G_FILE_TEST_EXISTS) &&
		*host_shell(*state, format("find '%s/undo' -name '*-locks' -size +8c",
	                                   ((Scratch *)*state)->state)));
	assert_succeeds(call_tool(client, "write_file", "{s:s, s:s}", "path", "a", "content", ""),
	                "A a");
	begin_call(client, "bash", json_pack("{s:s}", "command", "true"));
	assert_eventually(sd_event_run(client->loop, 0) >= 0 && client->progress->len > 0);
	assert_string_equal(hasty_boot(*state), "0\n");
	host_shell(*state, "rm hole*");
}

static void a_store_from_a_later_release_is_refused_untouched(void **state)
{
	assert_exits(agentctl(*state, "call", "bash", "command=touch a"), 0);
	run_sql(store_path(*state), "PRAGMA user_version = 3");

	const char *fingerprint = format("sha256sum <'%s'", store_path(*state));
	const char *before = host_shell(*state, fingerprint);

	assert_contains(assert_exits(agentctl(*state, "call", "bash", "command=rm a"), 1).out,
	                "is in format 3, from a later release");
	assert_true(file_exists(*state, "a"));
	assert_string_equal(host_shell(*state, fingerprint), before);
}

static void load_sample(Scratch *scratch, const char *name)
{
	assert_exits(agentctl(scratch, "changes"), 0);

	const char *path = store_path(scratch);

	host_shell(scratch, format("rm '%s'*", path));
	run_sql(path, file_text(scratch, format(SOURCE_DIR "/tests/formats/%s.sql", name)));
	add_configuration(scratch, "[undo]\nkeep_days = 100000\n");
}

static void assert_sample_opens(Scratch *scratch, const char *name)
{
	load_sample(scratch, name);
	host_shell(scratch, "printf 'new\\n' >notes.txt; chmod 644 notes.txt");
	assert_contains(agentctl(scratch, "diff").out, "-old\n+new\n");
	assert_contains(agentctl(scratch, "changes").out, "put back .envrc");
	assert_exits(agentctl(scratch, "undo"), 0);
	assert_string_equal(file_text(scratch, "notes.txt"), "old\n");
}

static void a_store_in_format_1_opens(void **state)
{
	assert_sample_opens(*state, "checkpoints-1");
}

static void a_store_in_format_2_opens(void **state)
{
	assert_sample_opens(*state, "checkpoints-2");
}

/* The sample begins by saying how the release made it. */
static void a_released_stores_history_can_be_undone_and_redone(void **state)
{
	load_sample(*state, "checkpoints-1-history");
	host_shell(*state,
	           "umask 022; echo dist/ >.gitignore; echo 2 >a; head -c 300001 /dev/zero >long");
	assert_contains(agentctl(*state, "changes").out, "[undone] bash echo 3 >a");
	assert_exits(agentctl(*state, "redo"), 0);
	assert_string_equal(file_text(*state, "a"), "3\n");
	assert_exits(agentctl(*state, "undo"), 0);
	assert_contains(assert_exits(agentctl(*state, "undo"), 0).out,
	                "not restored: dist/ (it is an ignored folder)");
	assert_exits(agentctl(*state, "undo"), 0);
	assert_string_equal(
		host_shell(*state, "cat a; wc -c long d/empty; readlink d/link; stat -c %a d"),
		"1\n300000 long\n     0 d/empty\n300000 total\n../a\n700\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(reads_do_not_wait_for_the_keeper_and_changes_do),
		scratch_test(a_call_cancelled_before_it_ran_leaves_its_notices_to_the_next),
		scratch_test(a_call_whose_keeper_died_can_still_be_undone),
		scratch_test(a_job_whose_keeper_died_stays_guarded),
		scratch_test(an_undo_that_is_cut_short_is_finished_by_the_next_keeper),
		scratch_test(a_workspace_that_is_made_anew_is_tracked_anew),
		scratch_test(a_long_first_checkpoint_shows_progress_and_can_be_cancelled),
		scratch_test(a_file_tool_does_not_wait_for_the_first_checkpoint),
		scratch_test(a_first_checkpoint_that_a_power_cut_tore_is_made_again),
		scratch_test(a_store_that_holds_a_call_is_never_written_in_haste),
		scratch_test(a_store_from_a_later_release_is_refused_untouched),
		scratch_test(a_store_in_format_1_opens),
		scratch_test(a_store_in_format_2_opens),
		scratch_test(a_released_stores_history_can_be_undone_and_redone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
