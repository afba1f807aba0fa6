/* Private daemons, daemons that are already running, and the demo. */
#include <signal.h>
#include <sys/syscall.h>

#include "agentctl/daemons.h"
#include "agentctl/interrupt.h"
#include "tests/support/agentctl.h"

#define ENDLESS "touch started; tail -f $PWD/started"

/* Every process that it leads to has the scratch folder in its command line. */
static void assert_leaves_nothing(Scratch *scratch, const char *const *argv, int signal, int status)
{
	pid_t client = start_program(scratch, argv, NULL);

	assert_eventually(count_processes(scratch_path(scratch, "started")) > 0);
	assert_int_equal(stop_program(client, signal), status);
	if (signal == SIGKILL)
		assert_eventually(count_processes(scratch->root) == 0);
	assert_int_equal(count_processes(scratch->root), 0);
}

static void nothing_outlives_ask_however_it_ends(void **state)
{
	Scratch *scratch = *state;
	const char *const *ask = AGENTCTL("--state-dir", scratch->state, "ask", "wait");

	script_model(scratch, RUNS(ENDLESS));
	assert_leaves_nothing(scratch, ask, SIGINT, 130);
	assert_leaves_nothing(scratch, ask, SIGTERM, 128 + SIGTERM);
	assert_leaves_nothing(scratch, ask, SIGKILL, 128 + SIGKILL);
}

static void nothing_outlives_call_however_it_ends(void **state)
{
	const char *const *call = AGENTCTL("call", "bash", "command=" ENDLESS);

	assert_leaves_nothing(*state, call, SIGINT, 130);
	assert_leaves_nothing(*state, call, SIGHUP, 128 + SIGHUP);
	assert_leaves_nothing(*state, call, SIGKILL, 128 + SIGKILL);
}

static void a_background_job_ends_with_ask_and_no_file_is_left(void **state)
{
	Scratch *scratch = *state;

	script_model(scratch, CALLS("bash", "'command':'tail -f /dev/null $PWD','background':true"),
	             SAYS("Done."));
	assert_exits(agentctl(scratch, "--state-dir", scratch->state, "ask", "hello"), 0);
	assert_int_equal(count_processes(scratch->root), 0);
	assert_string_equal(host_shell(scratch, "ls -A; find .. -type s"), "");
}

static void tools_program_replaces_the_toolworker_and_gets_no_key(void **state)
{
	put_file(*state, "../wrapper",
	         "#!/bin/sh\nenv >\"$0.env\"\nexec " PROGRAM("toolworker") " \"$@\"\n");
	host_shell(*state, "chmod +x ../wrapper");
	scratch_setenv(*state, "ANTHROPIC_API_KEY", "not-for-tools");
	assert_contains(
		assert_exits(agentctl(*state, "-o", "tools.program=../wrapper", "tools"), 0).out,
		"bash");
	assert_contains(file_text(*state, "../wrapper.env"), "HOME=");
	assert_lacks(file_text(*state, "../wrapper.env"), "not-for-tools");
}

static const char *serve(Scratch *scratch, const char *workspace)
{
	const char *socket = scratch_path(scratch, format("../%s.sock", workspace));

	put_file(scratch, format("%s/name", workspace), workspace);
	start_program(scratch,
	              WORDS(PROGRAM("toolworker"), "--listen", socket, "--workspace", workspace),
	              NULL);
	assert_eventually(file_exists(scratch, socket));
	return socket;
}

static void a_running_agentd_leads_to_the_toolworker_of_the_workspace(void **state)
{
	const char *red = serve(*state, "red"), *blue = serve(*state, "blue");
	const char *agent = scratch_path(*state, "../agentd.sock");

	script_model(*state, RUNS("cat name"), SAYS("Done."));
	start_program(
		*state,
		WORDS(PROGRAM("agentd"), "--listen", agent, "--worker", red, "--worker", blue),
		NULL);
	assert_eventually(file_exists(*state, agent));

	assert_contains(agentctl(*state, "--socket", red, "call", "bash", "command=cat name").out,
	                "red");
	assert_contains(agentctl(*state, "--socket", agent, "--workspace", "blue", "call", "bash",
	                         "command=cat name")
	                        .out,
	                "blue");
	assert_contains(
		agentctl(*state, "--socket", agent, "--workspace", "red", "ask", "hello").err,
		"\n  red\n");
	assert_contains(assert_exits(agentctl(*state, "--socket", agent, "ask", "hello"), 1).err,
	                "give --workspace one of");
	assert_contains(assert_exits(agentctl(*state, "--socket", red, "ask", "hello"), 2).err,
	                "needs agentd's socket");
}

static void the_demo_repairs_its_project_and_leaves_nothing(void **state)
{
	need_program("cc");
	host_shell(*state, "mkdir ../tmp");
	scratch_setenv(*state, "TMPDIR", scratch_path(*state, "../tmp"));

	struct run run = assert_exits(agentctl(*state, "demo"), 0);

	assert_contains(run.out, "The model is a script");
	assert_contains(run.err, "FAIL: February 2000");
	assert_contains(run.err, "All 4 tests pass.");
	assert_contains(run.err, "Dangerous command blocked");
	assert_contains(run.err, "Path escapes workspace");
	assert_true(g_regex_match_simple("bash +denied .* sudo make install", run.out, 0, 0));
	assert_string_equal(host_shell(*state, "ls -A; find ../tmp -mindepth 1"), "");
	assert_false(file_exists(*state, "../home/.local"));
}

static bool is_stopped_as_it_starts;

/* In place of the library's, since a daemon's process calls this first. */
pid_t setsid(void)
{
	if (is_stopped_as_it_starts)
		kill(getpid(), SIGTERM);
	return (pid_t)syscall(SYS_setsid);
}

static bool start_and_stop(Scratch *scratch, const char *program)
{
	struct cli cli = { 0 };
	auto_fd int fd = -1;

	environ = scratch->environment;
	cli_override(&cli, "tools.program", program);
	interrupt_catch();
	is_stopped_as_it_starts = true;

	bool started = cli_settle(&cli, NULL) && daemons_connect_tools(&cli, &fd, NULL);

	daemons_stop();
	return started;
}

static void a_daemon_that_is_stopped_as_it_starts_does_not_run(void **state)
{
	put_file(*state, "daemon", "#!/bin/sh\ntouch \"$0.ran\"\n");
	host_shell(*state, "chmod +x daemon");

	pid_t client = fork();

	if (client == 0)
		_exit(!start_and_stop(*state, scratch_path(*state, "daemon")));
	assert_int_equal(stop_program(client, 0), 0);
	assert_false(file_exists(*state, "daemon.ran"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(nothing_outlives_ask_however_it_ends),
		scratch_test(nothing_outlives_call_however_it_ends),
		scratch_test(a_background_job_ends_with_ask_and_no_file_is_left),
		scratch_test(tools_program_replaces_the_toolworker_and_gets_no_key),
		scratch_test(a_running_agentd_leads_to_the_toolworker_of_the_workspace),
		scratch_test(the_demo_repairs_its_project_and_leaves_nothing),
		scratch_test(a_daemon_that_is_stopped_as_it_starts_does_not_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
