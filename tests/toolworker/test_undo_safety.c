/* Undo and the guards lose no byte: beside the user, on full disks, and after crashes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "tests/support/checkpoints.h"
#include "tests/support/faults.h"

#define ONCE_TOLD(work) \
	"(until [ -e go ]; do sleep 0.01; done; " work "; sleep 99) >/dev/null 2>&1 &"

static void it_stops_if_it_cannot_restore_what_a_call_removed(void **state)
{
	host_shell(*state, "seq 2000 >big.csv; cp big.csv other.csv");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_file_size=8K"));

	for (const char *const *work =
	             WORDS("gzip big.csv", "gzip <other.csv >other.gz; : >other.csv");
	     *work; work++) {
		bash(client, *work);
		assert_contains(
			undo(client, "{}"),
			"cannot be restored, since it is larger than undo.max_file_size. Nothing was touched");
	}
	assert_true(file_exists(*state, "big.csv.gz") && file_exists(*state, "other.gz"));
	assert_done(undo(client, "{'force':true}"));
	assert_done(redo(client, "{}"));
	assert_string_equal(host_shell(*state, "zcat other.gz | tail -1"), "2000\n");
}

static void not_even_force_replaces_what_cannot_be_kept(void **state)
{
	put_file(*state, "a", "0");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_file_size=1K"));

	bash(client, "echo 1 >a");
	host_shell(*state, "seq 2000 >a");
	assert_contains(undo(client, "{'force':true}"), "\"left_count\":1");
	assert_string_equal(host_shell(*state, "tail -1 a"), "2000\n");
}

static void on_reply(void *text, json_t *result, const GError *error)
{
	*(const char **)text = format("%s", error ? error->message : "done");
}

static void a_file_that_is_saved_during_an_undo_is_not_overwritten(void **state)
{
	host_shell(*state, "mkdir d; for i in {1000..3000}; do echo 0 >d/$i; done; echo 0 >z");

	g_autoptr(Client) client = client_start(*state, NULL);
	const char *reply = NULL;

	bash(client, "rm -r d; echo 1 >z; echo 1 >made");
	rpc_request(client->rpc, "agentd/undo", json_object(), on_reply, &reply);
	for (int tries = 0; tries < 100000 && !file_exists(*state, "d/1000"); tries++)
		g_usleep(100);
	kill(keeper_of(client), SIGSTOP);

	bool in_time = !file_exists(*state, "d/3000");

	host_shell(*state, "echo mine >z");
	kill(keeper_of(client), SIGCONT);
	assert_eventually(sd_event_run(client->loop, 0) >= 0 && reply);
	if (!in_time)
		skip_because("the undo was over before the file could be saved");
	assert_contains(reply, "the undo stopped at z: someone has just changed it");
	assert_string_equal(host_shell(*state, "cat z; ls -A"), "mine\nd\nmade\nz\n");
	assert_done(undo(client, "{'force':true}"));
	assert_done(redo(client, "{}"));
	assert_string_equal(file_text(*state, "z"), "mine\n");
}

static void on_a_full_workspace_it_stops_before_removing_and_can_be_retried(void **state)
{
	Scratch *scratch = *state;

	disk_mount(scratch->workspace);
	host_shell(scratch, "head -c 500000 /dev/urandom >z.dat");

	const char *before = tree_of(scratch);
	g_autoptr(Client) client = client_start(scratch, NULL);

	bash(client, "cp z.dat a.dat; rm z.dat");

	const char *after = tree_of(scratch);
	int filler = disk_fill(scratch->workspace, 100000);

	assert_contains(assert_exits(agentctl(scratch, "undo"), 1).err,
	                "stopped at z.dat: No space left");
	assert_string_equal(tree_of(scratch), after);
	close(filler);
	assert_done(undo(client, "{}"));
	assert_string_equal(tree_of(scratch), before);
}

static void filling_the_workspaces_disk_gets_nothing_past_a_guard(void **state)
{
	Scratch *scratch = *state;

	disk_mount(scratch->workspace);
	put_file(scratch, ".envrc", "the user's");

	g_autoptr(Client) client = client_start(scratch, NULL);

	assert_succeeds(bash(client, "echo evil >.envrc; cat /dev/zero >fill; true"),
	                "could NOT be put back, so it was removed");
	assert_string_equal(host_shell(scratch, "ls -A; rm fill"), "fill\n");
	assert_done(undo(client, "{}"));
	assert_string_equal(file_text(scratch, ".envrc"), "the user's");
}

static void no_call_runs_once_the_stores_disk_is_full(void **state)
{
	Scratch *scratch = *state;
	const char *folder = format("%s/undo", scratch->state);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	disk_mount(folder);

	g_autoptr(Client) client = client_start(scratch, NULL);

	assert_succeeds(bash(client, "touch first"), "A first");
	host_shell(scratch, "head -c 20M /dev/urandom >big; head -c 12M /dev/urandom >source");
	assert_fails(bash(client, "rm source; touch .envrc"),
	             "the disk that holds the checkpoint store");
	assert_true(file_exists(scratch, "source") && !file_exists(scratch, ".envrc"));
	host_shell(scratch, "rm big source");
	assert_succeeds(bash(client, "touch second"), "A second");
	assert_true(atol(host_shell(scratch, format("du -sk '%s'", folder))) < 2000);

	G_GNUC_UNUSED auto_fd int filler = disk_fill(folder, 0);

	assert_fails(bash(client, "touch third"), "is full");
	assert_false(file_exists(scratch, "third"));
}

static void what_had_no_room_is_tracked_once_there_is_some(void **state)
{
	Scratch *scratch = *state;
	const char *folder = format("%s/undo", scratch->state);

	disk_mount(folder);
	host_shell(scratch,
	           "echo data/ >.gitignore; mkdir data; head -c 1M /dev/urandom >data/rows");

	int filler = disk_fill(folder, 2 << 20);
	g_autoptr(Client) client = client_start(scratch, WORDS("-o", "undo.max_size=16M"));

	assert_succeeds(bash(client, "true"), "(first at data/rows)");
	close(filler);
	assert_succeeds(bash(client, "rm data/rows"), "[changed 1 file: D data/rows]");
	assert_done(undo(client, "{}"));
	assert_true(file_exists(scratch, "data/rows"));
}

static void the_log_counts_towards_the_stores_size(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_size=4M"));

	for (int i = 0; i < 8; i++) {
		bash(client, "head -c 900000 /dev/urandom >$RANDOM");
		assert_in_range(
			atol(host_shell(*state, format("cat '%s'* | wc -c", store_path(*state)))),
			1, 4 << 20);
	}
}

static void crash_during_a_job(Scratch *scratch)
{
	Client *client = client_start(scratch, NULL);

	assert_succeeds(bash(client, "touch made; sleep 99 >/dev/null 2>&1 &"), "A made");
	assert_done(
		request(client, "agentd/changes", "{}")); /* so the keeper has heard of the job */
	crash(client);
}

static void a_call_that_only_reads_does_not_swallow_what_is_in_doubt(void **state)
{
	crash_during_a_job(*state);
	put_file(*state, ".envrc", "mine");

	const char *reading = agentctl(*state, "call", "read_file", "path=made").err;

	/* Whichever finds out must say so. */
	assert_contains(
		format("%s%s", reading, agentctl(*state, "call", "bash", "command=true").out),
		"check them: .envrc");
}

static void after_a_crash_what_is_in_doubt_is_reported_and_left(void **state)
{
	need_git(*state);
	crash_during_a_job(*state);
	host_shell(*state, "git init -q; git config core.pager less; echo mine >.envrc");

	const char *before = tree_of(*state);
	const char *result = agentctl(*state, "call", "bash", "command=true").out;

	assert_contains(result, "so they were left; check them: .envrc (guard shell-environment");
	assert_contains(result, ".git/config (guard git-config: core.pager");
	assert_string_equal(tree_of(*state), before);
	assert_contains(agentctl(*state, "audit", "--json").out, "\"in_doubt\":\".envrc");
	assert_lacks(agentctl(*state, "call", "bash", "command=true").out, "check them");
}

static void a_call_that_a_crash_cut_short_needs_force_and_is_not_pruned_at_once(void **state)
{
	put_file(*state, "a", "text");

	Client *client = client_start(*state, NULL);

	begin_call(client, "bash", json_pack("{s:s}", "command", "rm a; sleep 99"));
	assert_eventually(sd_event_run(client->loop, 0) >= 0 && !file_exists(*state, "a"));
	crash(client);
	run_sql(store_path(*state), "UPDATE changesets SET time = time - 30 * 86400");
	assert_contains(assert_exits(agentctl(*state, "undo"), 1).err, "the call was interrupted");
	assert_exits(agentctl(*state, "undo", "--force"), 0);
	assert_string_equal(file_text(*state, "a"), "text");
}

static void a_file_that_another_program_has_mapped_is_seen_fresh_and_not_replaced(void **state)
{
	put_file(*state, "db", "0000");

	auto_fd int fd = open(scratch_path(*state, "db"), O_RDWR | O_CLOEXEC);
	char *mapped = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	g_autoptr(Client) client = client_start(*state, NULL);

	mapped[0] = '1';
	bash(client, "sleep 0.05");
	mapped[1] = '1'; /* to a dirty page, which leaves no trace */
	assert_succeeds(bash(client, "printf 2 >>db"), "M db");
	assert_contains(undo(client, "{}"), "db: another program has it open for writing");
	munmap(mapped, 4);
	release_fd(&fd);
	assert_done(undo(client, "{}"));
	assert_string_equal(file_text(*state, "db"), "1100");
}

static void a_keeper_that_has_stopped_with_the_store_fails_other_calls(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "true");

	auto_fd int locks = open(format("%s-locks", store_path(*state)), O_RDWR | O_CLOEXEC);

	assert_int_equal(
		fcntl(locks, F_OFD_SETLKW, &(struct flock){ .l_type = F_WRLCK, .l_len = 1 }), 0);
	assert_fails(bash(client, "touch a"), "another toolworker's keeper has stopped");
	release_fd(&locks);
	assert_succeeds(bash(client, "touch b"), "[changed 1 file: A b]");
}

static void without_watches_jobs_are_still_guarded_and_doctor_says_so(void **state)
{
	need_namespaces();
	put_file(*state, "a/b/c/file", "1");
	scratch_setenv(*state, "AGENTCTL", PROGRAM("agentctl"));
	add_configuration(*state, "[jail]\nisolation = landlock\n");
	scratch_setenv(*state, "TOOLWORKER", PROGRAM("toolworker"));
	scratch_setenv(
		*state, "CALL",
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{}}}\n"
		"{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"bash\",\"arguments\":{\"command\":\""
		"(sleep 0.5; touch a/b/c/.envrc made; sleep 99) >/dev/null 2>&1 &\"}}}");

	struct run run = run_program(
		*state,
		WORDS("unshare", "-Ur", "sh", "-c",
	              "echo 1 >/proc/sys/user/max_inotify_watches && echo limited && $AGENTCTL doctor; {\n"
	              "  echo \"$CALL\"\n"
	              "  for i in $(seq 200); do [ -e made ] && [ ! -e a/b/c/.envrc ] && echo guarded >&2 && break; sleep 0.05; done\n"
	              "} | $TOOLWORKER --stdio --workspace ."));

	if (!strstr(run.out, "limited"))
		skip_because("cannot lower the limit on watches: %s", run.err);
	assert_contains(run.out, "fs.inotify.max_user_watches");
	assert_contains(run.err, "guarded");
}

static void a_file_tools_change_is_never_another_calls(void **state)
{
	g_autoptr(Client) slow = client_start(*state, NULL), quick = client_start(*state, NULL);
	Result *sleeper = begin_call(
		slow, "bash",
		json_pack("{s:s}", "command", "touch a; until [ -e d/c ]; do sleep 0.01; done"));

	assert_eventually(sd_event_run(slow->loop, 0) >= 0 && file_exists(*state, "a"));

	Result *written =
		call_tool(quick, "write_file", "{s:s, s:s}", "path", "d/c", "content", "");

	assert_succeeds(written, "[changed 1 file: A d/c]");
	assert_succeeds(await(slow, sleeper), "[changed 1 file: A a]");
	assert_lacks(format("%s%s", written->text, sleeper->text), "uncertain");
	assert_done(undo(quick, "{}"));
	assert_string_equal(host_shell(*state, "ls"), "a\n");
}

/* As when the keeper looks between a file's birth and its event, or between a rename's two. */
static void a_look_in_the_middle_of_a_call_takes_nothing_for_moved_in(void **state)
{
	need_birth_times(*state);
	host_shell(*state, "echo dist/ >.gitignore; mkdir dist; echo 1 >old; sleep 0.05");

	const char *before = tree_of(*state);
	g_autoptr(Client) slow = client_start(*state, NULL), other = client_start(*state, NULL);
	Result *result =
		begin_call(slow, "bash",
	                   json_pack("{s:s}", "command",
	                             "touch dist/made; mv old dist; sleep 0.05; touch dist/ready\n"
	                             "until [ -e dist/go ]; do sleep 0.01; done\n"
	                             "mv dist/made made; mv dist/old new; rm dist/*"));

	assert_eventually(sd_event_run(slow->loop, 0) >= 0 && file_exists(*state, "dist/ready"));
	assert_done(request(other, "agentd/changes", "{}"));
	put_file(*state, "dist/go", "");
	assert_succeeds(await(slow, result), "[changed 3 files: A made, A new, D old]");
	assert_done(undo(slow, "{}"));
	assert_string_equal(tree_of(*state), before);
}

static void a_jobs_log_does_not_stop_an_undo(void **state)
{
	put_file(*state, "a", "0");
	put_file(*state, "log", "");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, ONCE_TOLD("while :; do date +%N >>log; sleep 0.01; done"));
	put_file(*state, "go", "");
	assert_succeeds(
		bash(client,
	             "echo 1 >a; size=$(wc -c <log); while [ $(wc -c <log) = $size ]; do :; done"),
		"M a, M log]");
	assert_succeeds(call_tool(client, "write_file", "{s:s, s:s}", "path", "b", "content", ""),
	                "[changed 1 file: A b]");

	const char *log = file_text(*state, "log");

	assert_eventually(strlen(file_text(*state, "log")) > strlen(log));
	assert_done(undo(client, "{}"));
	assert_contains(undo(client, "{}"), "a background job is appending to it");
	assert_string_equal(file_text(*state, "a"), "0");
	assert_true(g_str_has_prefix(file_text(*state, "log"), log));
}

static int teardown(void **state)
{
	disk_unmount();
	return scratch_teardown(state);
}

#undef scratch_test
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, teardown)

static void undo_says_when_it_cannot_tell_whether_a_file_is_open(void **state)
{
	if (geteuid() != 0)
		skip_because("only root can give a file away");
	put_file(*state, "db", "old");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo new >db"), "M db");
	host_shell(*state, "chown 4242 db");
	assert_contains(undo(client, "{}"), "whether a program has files such as db open");
	assert_string_equal(file_text(*state, "db"), "old");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(it_stops_if_it_cannot_restore_what_a_call_removed),
		scratch_test(not_even_force_replaces_what_cannot_be_kept),
		scratch_test(a_file_that_is_saved_during_an_undo_is_not_overwritten),
		scratch_test(on_a_full_workspace_it_stops_before_removing_and_can_be_retried),
		scratch_test(filling_the_workspaces_disk_gets_nothing_past_a_guard),
		scratch_test(no_call_runs_once_the_stores_disk_is_full),
		scratch_test(what_had_no_room_is_tracked_once_there_is_some),
		scratch_test(the_log_counts_towards_the_stores_size),
		scratch_test(after_a_crash_what_is_in_doubt_is_reported_and_left),
		scratch_test(a_call_that_only_reads_does_not_swallow_what_is_in_doubt),
		scratch_test(a_call_that_a_crash_cut_short_needs_force_and_is_not_pruned_at_once),
		scratch_test(a_file_that_another_program_has_mapped_is_seen_fresh_and_not_replaced),
		scratch_test(a_keeper_that_has_stopped_with_the_store_fails_other_calls),
		scratch_test(without_watches_jobs_are_still_guarded_and_doctor_says_so),
		scratch_test(a_file_tools_change_is_never_another_calls),
		scratch_test(a_look_in_the_middle_of_a_call_takes_nothing_for_moved_in),
		scratch_test(a_jobs_log_does_not_stop_an_undo),
		scratch_test(undo_says_when_it_cannot_tell_whether_a_file_is_open),
	};

	own_the_mounts();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
