/* The command line, and what is said when it is wrong. */
#include "tests/support/agentctl.h"

static void help_lists_the_commands_and_each_commands_own_flags(void **state)
{
	struct run overview = assert_exits(agentctl(*state, "--help"), 0);
	struct run audit = assert_exits(agentctl(*state, "audit", "--help"), 0);

	assert_contains(overview.out, "policy check COMMAND");
	assert_lacks(overview.out, "--verify");
	assert_contains(audit.out, "--verify");
	assert_string_equal(agentctl(*state, "--version").out, "agentctl " AGENTD_VERSION "\n");
}

static void a_mistake_is_one_line_and_status_2(void **state)
{
	const struct {
		const char *const *argv;
		const char *message;
	} mistakes[] = {
		{ AGENTCTL("adit"), "the nearest is 'audit'" },
		{ AGENTCTL("fix the bug"), "put `ask` first" },
		{ AGENTCTL("tools", "--verify"), "--verify" },
		{ AGENTCTL("tools", "--continue"), "--continue" },
		{ AGENTCTL("tools", "bash"), "tools does not take 'bash'" },
		{ AGENTCTL("ask"), "ask needs a prompt" },
		{ AGENTCTL("--resume", "1", "--continue"), "not both" },
		{ AGENTCTL("call"), "call needs a tool's name" },
		{ AGENTCTL("call", "bash", "ls"), "NAME=VALUE, not 'ls'" },
		{ AGENTCTL("call", "bash", "cwd=a", "cwd=b"), "cwd is given twice" },
		{ AGENTCTL("policy", "check", "rm", "x"), "with the quotes" },
		{ AGENTCTL("audit", "--since", "soon"), "'soon' is not a time" },
		{ AGENTCTL("audit", "--outcome", "bad"), "ok, error, denied" },
		{ AGENTCTL("audit", "--verify", "--tool", "bash"), "the whole log" },
		{ AGENTCTL("--yes", "mcp"), "--yes cannot apply" },
		{ AGENTCTL("-o", "model.nmae=x", "tools"), "model.name" },
		{ AGENTCTL("--socket", "s", "--system", "tools"), "not both" },
		{ AGENTCTL("--socket", "s", "--read-only", "tools"), "keeps its own settings" },
		{ AGENTCTL("--workspace", "missing", "tools"), "missing" },
		{ AGENTCTL("--workspace", "missing", "-o", "model.provider=script", "-o",
		           "model.script=script", "ask", "hello"),
		  "missing" },
		{ AGENTCTL("-o", "model.provider=script", "ask", "hello"), "model.script" },
		{ AGENTCTL("-o", "tools.program=absent", "tools"), "cannot run" },
	};

	put_file(*state, "script", "{\"text\": \"Hello.\"}\n");
	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
		struct run run = assert_exits(run_program(*state, mistakes[i].argv), 2);

		assert_contains(run.err, mistakes[i].message);
		assert_string_equal(strchr(run.err, '\n'), "\n");
		assert_string_equal(run.out, "");
	}
}

static void a_missing_service_says_where_to_look(void **state)
{
	if (g_file_test("/run/agentd", G_FILE_TEST_EXISTS))
		skip_because("this machine runs the service");
	assert_contains(agentctl(*state, "--system", "tools").err,
	                "systemctl status agentd.socket");
	assert_contains(agentctl(*state, "--system", "sessions").err,
	                "systemctl status agentd.socket");
}

static void a_socket_that_nobody_serves_is_named(void **state)
{
	struct run run = assert_exits(agentctl(*state, "--socket", "absent.sock", "tools"), 1);

	assert_contains(run.err, "absent.sock");
}

static void output_that_cannot_be_written_is_a_failure(void **state)
{
	struct run run =
		run_program(*state, WORDS("sh", "-c", PROGRAM("agentctl") " tools >/dev/full"));

	assert_contains(assert_exits(run, 1).err, "cannot write the output");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(help_lists_the_commands_and_each_commands_own_flags),
		scratch_test(a_mistake_is_one_line_and_status_2),
		scratch_test(a_missing_service_says_where_to_look),
		scratch_test(a_socket_that_nobody_serves_is_named),
		scratch_test(output_that_cannot_be_written_is_a_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
