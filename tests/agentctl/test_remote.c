/* --remote. Pipes on both sides stand for `kubectl exec`, which passes on the end of the client's
 * input and hides that nobody reads any more. */
#include <signal.h>

#include "tests/support/agentctl.h"
#include "tests/support/terminal.h"

static const char *remote(Scratch *scratch, const char *name)
{
	const char *far = format("%s/%s", scratch->root, name);

	g_mkdir_with_parents(format("%s/work", far), 0700);
	return format(
		"--remote=env >%s/environment; cat | " PROGRAM(
			"toolworker") " --stdio --workspace %s/work --state-dir %s/state | { cat; cat >/dev/null; }",
		far, far, far);
}

static void the_tools_run_there_and_the_key_stays_here(void **state)
{
	const char *far = remote(*state, "far");

	scratch_setenv(*state, "ANTHROPIC_API_KEY", "sk-stays-here");
	script_model(*state, RUNS("echo made >file"), SAYS("Done."));
	assert_contains(assert_exits(agentctl(*state, far, "ask", "Go"), EXIT_DONE).out, "Done.");
	assert_string_equal(file_text(*state, "../far/work/file"), "made\n");
	assert_false(file_exists(*state, "file"));
	assert_contains(file_text(*state, "../far/environment"), "PATH=");
	assert_lacks(file_text(*state, "../far/environment"), "sk-stays-here");

	assert_contains(agentctl(*state, far, "call", "read_file", "path=file").out, "made");
	assert_contains(agentctl(*state, far, "audit").out, "echo made >file");
	assert_lacks(agentctl(*state, "audit").out, "echo made");
	assert_exits(agentctl(*state, far, "undo"), EXIT_DONE);
	assert_false(file_exists(*state, "../far/work/file"));
	assert_contains(agentctl(*state, far, "audit", "--verify").out, "intact");
	assert_int_equal(count_processes(format("%s/far", ((Scratch *)*state)->root)), 0);
}

static void the_chat_works_there_too(void **state)
{
	script_model(*state, RUNS("touch made"), SAYS("Done."));

	g_autoptr(Terminal) terminal = terminal_start(*state, 80, AGENTCTL(remote(*state, "far")));

	terminal_expect_last(terminal, "\n>");
	terminal_type(terminal, "Go\r");
	terminal_expect(terminal, "Done.");
	terminal_expect_last(terminal, "\n>");
	assert_true(file_exists(*state, "../far/work/made"));
	terminal_type(terminal, "/undo\r");
	terminal_expect_last(terminal, "a path to leave out:");
	terminal_type(terminal, "y\r");
	assert_eventually(!file_exists(*state, "../far/work/made"));
	terminal_expect_last(terminal, "\n>");
	terminal_type(terminal, CTRL_D);
	assert_int_equal(terminal_finish(terminal), EXIT_DONE);
}

static void each_remote_has_its_own_conversations(void **state)
{
	const char *one = remote(*state, "one"), *two = remote(*state, "two");

	script_model(*state, SAYS("First."), SAYS("Second."));
	assert_exits(agentctl(*state, one, "ask", "About one"), EXIT_DONE);
	assert_contains(agentctl(*state, one, "sessions").out, "About one");
	assert_lacks(agentctl(*state, two, "sessions", "--all").out, "About one");
	assert_exits(agentctl(*state, one, "--continue", "ask", "More"), EXIT_DONE);
}

static void a_client_that_is_killed_leaves_no_call_running(void **state)
{
	const char *far = remote(*state, "far");
	pid_t client = start_program(
		*state, AGENTCTL(far, "call", "bash", "command=touch began; sleep 99"), NULL);

	assert_eventually(file_exists(*state, "../far/work/began"));
	stop_program(client, SIGKILL);
	assert_eventually(strstr(agentctl(*state, far, "audit").out, "[the client went away]"));
}

static void a_command_that_fails_is_heard(void **state)
{
	script_model(*state, SAYS("Never."));
	for (const char *const *command = WORDS("ask", "call"); *command; command++)
		assert_contains(
			assert_exits(agentctl(*state, "--remote=echo no such pod >&2; exit 1",
		                              *command, "bash"),
		                     EXIT_FAILED)
				.err,
			"no such pod");
}

static void settings_that_could_not_apply_are_refused(void **state)
{
	for (const char *const *flag =
	             WORDS("--read-only", "--allow-host=example.com", "--option=undo.enabled=false",
	                   "--system", "--workspace=.");
	     *flag; flag++)
		assert_contains(assert_exits(agentctl(*state, "--remote=touch ran", *flag, "tools"),
		                             EXIT_USAGE)
		                        .err,
		                "cannot");
	assert_false(file_exists(*state, "ran"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_tools_run_there_and_the_key_stays_here),
		scratch_test(the_chat_works_there_too),
		scratch_test(each_remote_has_its_own_conversations),
		scratch_test(a_client_that_is_killed_leaves_no_call_running),
		scratch_test(a_command_that_fails_is_heard),
		scratch_test(settings_that_could_not_apply_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
