#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "common/meta.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"

static Result *bash_for(Client *client, double seconds, const char *command)
{
	return call_tool(client, "bash", "{s:s, s:f}", "command", command, "timeout", seconds);
}

static Result *in_background(Client *client, const char *command)
{
	return call_tool(client, "bash", "{s:s, s:b}", "command", command, "background", true);
}

static void a_timeout_ends_the_whole_tree_and_no_other(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "sleep 99 & echo $! >other"), "");

	Result *result =
		bash_for(client, 1,
	                 "trap '' TERM; (setsid sleep 99 & echo $! >escaped); echo so far; "
	                 "sleep 99");

	assert_fails(result, "Error: Tool 'bash' failed: TimeoutError: ");
	assert_contains(result->text, "so far");
	assert_string_equal(json_get_text(json_object_get(result->json, "_meta"), META_OUTCOME),
	                    "timeout");
	assert_succeeds(
		bash(client, "[ -s escaped ] && ! kill -0 $(<escaped) && kill -0 $(<other)"), "");
}

static void a_command_that_stops_its_supervisor_still_times_out(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(bash_for(client, 0.5, "echo $$ >pid; kill -STOP $PPID; sleep 99"),
	             "TimeoutError");
	assert_succeeds(bash(client, "! kill -0 $(<pid)"), "");
}

static void one_call_cannot_ambush_the_next(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "mkdir sub; cd sub; export A=1; umask 777; ulimit -n 20"), "");
	assert_succeeds(bash(client, "echo ${PWD##*/} ${A-unset}; touch a; [ -r a ]"),
	                "work unset");
	assert_succeeds(call_tool(client, "bash", "{s:s, s:s}", "command", "pwd", "cwd", "sub"),
	                "/sub");
	assert_fails(call_tool(client, "bash", "{s:s, s:s}", "command", "pwd", "cwd", ".."),
	             "Path escapes workspace: ..");
}

static void signals_are_at_their_defaults(void **state)
{
	signal(SIGQUIT, SIG_IGN); /* as a shell leaves it for `toolworker &` */

	g_autoptr(Client) client = client_start(*state, NULL);

	signal(SIGQUIT, SIG_DFL);
	assert_string_equal(bash(client, "yes | head -1")->text, "y\n");
	assert_succeeds(bash(client, "exec grep SigBlk /proc/self/status"), "\t0000000000000000");
	assert_string_equal(bash(client, "trap -p; echo none ignored")->text, "none ignored\n");
	assert_fails(bash(client, "kill -SEGV $$"), "SIGSEGV");
}

static void a_command_of_a_mebibyte_runs(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *filler = until_teardown(g_strnfill(1 << 20, 'x'));

	assert_succeeds(bash(client, format("wc -c <<'END'\n%s\nEND\ncat", filler)), "1048577");
}

static void long_output_keeps_both_ends_and_is_saved(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = bash(client, "seq 200000");
	const char *named = strstr(result->text, "The whole output is in ");

	assert_true(g_str_has_prefix(result->text, "1\n2\n") &&
	            g_str_has_suffix(result->text, "200000\n"));
	assert_in_range(strlen(result->text), 1, 32 << 10);
	assert_non_null(named);
	named = strchr(named, '/');

	const char *path = format("%.*s", (int)strcspn(named, " "), named);

	assert_succeeds(call_tool(client, "read_file", "{s:s, s:i, s:i}", "path", path, "offset",
	                          100000, "limit", 1),
	                "100000\n");
	assert_succeeds(
		call_tool(client, "grep", "{s:s, s:s}", "pattern", "^123456$", "path", path),
		"123456");
}

static void output_is_cut_between_characters_and_loses_escapes(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	for (int shift = 0; shift < 3; shift++)
		assert_lacks(
			bash(client,
		             format("printf '%%%ds'; yes € | head -50000 | tr -d '\\n'", shift))
				->text,
			"\xef\xbf\xbd");
	assert_string_equal(bash(client,
	                         "printf '\\e[1;31mred\\e[0m \\e]0;title\\a\\e'; sleep 0.05; "
	                         "printf '[2Jplain\\n'")
	                            ->text,
	                    "red plain\n");
}

static size_t peak_kibibytes(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	return strtoul(strstr(text, "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

static void memory_does_not_grow_with_output_or_files(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.scratch_size=32M"));

	assert_succeeds(bash(client, "yes 0123456789 | head -c 300M"),
	                "The first 1048576 bytes are in");
	assert_succeeds(bash(client, "seq 1000 >big; truncate -s 300M big; echo -e '\\nend' >>big"),
	                "");
	assert_succeeds(call_tool(client, "read_file", "{s:s, s:i}", "path", "big", "offset", 1002),
	                "end");

	g_autoptr(GArray) processes = descendants_of(client->server);

	for (size_t i = 0; i < processes->len; i++)
		assert_in_range(peak_kibibytes(g_array_index(processes, pid_t, i)), 1, 100 << 10);
}

static void output_streams_as_progress(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = begin_call(
		client, "bash",
		json_pack("{s:s}", "command", "echo early; until [ -e go ]; do sleep 0.01; done"));

	while (!strstr(client->progress->str, "early\n"))
		assert_true(sd_event_run(client->loop, UINT64_MAX) >= 0 && !result->done);
	put_file(*state, "go", "");
	assert_succeeds(await(client, result), "early");
}

static void a_server_outlives_its_call_but_not_the_connection(void **state)
{
	Client *client = client_start(*state, NULL);

	assert_succeeds(
		bash(client, "(while sleep 0.01; do echo tick; echo >>ticks; done) & echo started"),
		"started");
	assert_succeeds(bash(client, "rm -f ticks; until [ -e ticks ]; do sleep 0.01; done"), "");

	g_autoptr(GArray) processes = descendants_of(client->server);

	client_free(client);
	assert_false(any_is_alive(processes));
}

static void a_job_reports_what_is_new_and_can_be_stopped(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(in_background(client, "echo one; exit 3"), "job 1");
	assert_succeeds(call_tool(client, "job_output", "{s:i, s:i}", "id", 1, "wait", 60),
	                "Job 1 has ended: exit status 3.\none");
	assert_succeeds(call_tool(client, "job_output", "{s:i}", "id", 1), "(no new output)");
	assert_succeeds(in_background(client, "setsid sleep 99 & echo two; echo $! >pid; wait"),
	                "job 2");
	assert_eventually(file_text(*state, "pid") && *file_text(*state, "pid"));
	assert_fails(call_tool(client, "job_stop", "{s:i}", "id", 7),
	             "there is no job 7. Running: [2]");
	assert_succeeds(call_tool(client, "job_stop", "{s:i}", "id", 2), "two");
	assert_succeeds(bash(client, "! kill -0 $(<pid)"), "");
}

static void a_slow_file_tool_does_not_use_up_a_commands_time(void **state)
{
	put_file(*state, "locked", "");

	g_autoptr(Client) client = client_start(*state, NULL);
	auto_fd int lock = open(scratch_path(*state, "locked"), O_RDONLY | O_CLOEXEC);

	assert_int_equal(flock(lock, LOCK_EX), 0);
	/* While the first waits for the lock, the second and the command arrive together. */
	for (int i = 0; i < 2; i++) {
		begin_call(client, "write_file",
		           json_pack("{s:s, s:s}", "path", "locked", "content", ""));
		g_usleep(G_USEC_PER_SEC / 2);
	}
	assert_fails(call_tool(client, "bash", "{s:s, s:i}", "command", "sleep 99", "timeout", 1),
	             "with all that it started");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_timeout_ends_the_whole_tree_and_no_other),
		scratch_test(a_command_that_stops_its_supervisor_still_times_out),
		scratch_test(one_call_cannot_ambush_the_next),
		scratch_test(signals_are_at_their_defaults),
		scratch_test(a_command_of_a_mebibyte_runs),
		scratch_test(long_output_keeps_both_ends_and_is_saved),
		scratch_test(output_is_cut_between_characters_and_loses_escapes),
		scratch_test(memory_does_not_grow_with_output_or_files),
		scratch_test(output_streams_as_progress),
		scratch_test(a_server_outlives_its_call_but_not_the_connection),
		scratch_test(a_job_reports_what_is_new_and_can_be_stopped),
		scratch_test(a_slow_file_tool_does_not_use_up_a_commands_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
