/* The commands that need no model. */
#include "tests/support/agentctl.h"
#include "tests/support/terminal.h"

#define ASKED "command=git reset --hard; touch ran"

static void tools_shows_how_to_call_each_one(void **state)
{
	json_auto_t *tools = json_lines(assert_exits(agentctl(*state, "tools", "--json"), 0).out);

	assert_contains(agentctl(*state, "tools").out, "bash command=STRING [timeout=120]");
	assert_string_equal(json_get_text(json_array_get(tools, 0), "name"), "bash");
}

static void call_prints_the_result_and_takes_numbers_as_typed(void **state)
{
	put_file(*state, "notes", "one\ntwo=2\nthree\n");

	struct run run = assert_exits(
		agentctl(*state, "call", "read_file", "path=notes", "offset=2", "limit=1"), 0);

	assert_contains(run.out, "two=2\n");
	assert_lacks(run.out, "three");
	assert_string_equal(run.err, "");
}

static void a_failed_call_is_status_1(void **state)
{
	assert_contains(assert_exits(agentctl(*state, "call", "read_file", "path=../x"), 1).out,
	                "Path escapes workspace: ../x");
	assert_contains(assert_exits(agentctl(*state, "call", "bsah"), 1).err,
	                "Unknown tool 'bsah'");
}

static void call_can_print_the_whole_result(void **state)
{
	json_auto_t *lines =
		json_lines(agentctl(*state, "call", "--json", "bash", "command=exit 3").out);

	assert_true(json_is_true(json_object_get(json_array_get(lines, 0), "isError")));
}

static void controls_in_a_file_are_spelled_out(void **state)
{
	put_file(*state, "notes", "\033]0;title\a\n");
	assert_contains(agentctl(*state, "call", "read_file", "path=notes").out, "\\x1b]0;title");
	assert_lacks(agentctl(*state, "call", "--json", "read_file", "path=notes").out, "\033");
}

static void read_only_reaches_the_private_toolworker(void **state)
{
	assert_exits(agentctl(*state, "--read-only", "call", "bash", "command=touch made"), 1);
	assert_false(file_exists(*state, "made"));
}

static void with_nobody_to_ask_only_yes_approves(void **state)
{
	assert_contains(assert_exits(agentctl(*state, "call", "bash", ASKED), 1).out,
	                "nobody to ask");
	assert_false(file_exists(*state, "ran"));
	assert_exits(agentctl(*state, "--yes", "call", "bash", ASKED), 0);
	assert_true(file_exists(*state, "ran"));
	assert_contains(agentctl(*state, "audit").out, "with --yes");
}

static void yes_never_approves_what_is_denied(void **state)
{
	struct run run = agentctl(*state, "--yes", "call", "bash", "command=sudo true");

	assert_contains(assert_exits(run, 1).out, "Dangerous command blocked");
}

static void call_asks_at_a_terminal(void **state)
{
	g_autoptr(Terminal) terminal = terminal_start(*state, 80, AGENTCTL("call", "bash", ASKED));

	terminal_expect_last(terminal, "[N]o:");
	assert_contains(terminal_screen(terminal), "git reset --hard; touch ran");
	terminal_type(terminal, "y\r");
	assert_int_equal(terminal_finish(terminal), 0);
	assert_true(file_exists(*state, "ran"));
}

static void policy_check_gives_the_verdict_first_and_runs_nothing(void **state)
{
	struct run allowed = assert_exits(agentctl(*state, "policy", "check", "touch ran"), 0);
	struct run asked = assert_exits(agentctl(*state, "policy", "check", "git reset --hard"), 1);
	struct run denied = assert_exits(agentctl(*state, "policy", "check", "sudo true"), 1);

	assert_string_equal(allowed.out, "allow\n");
	assert_true(g_str_has_prefix(asked.out, "ask "));
	assert_true(g_str_has_prefix(denied.out, "deny "));
	assert_false(file_exists(*state, "ran"));
}

static void doctor_lists_the_layers_and_never_shows_the_key(void **state)
{
	assert_contains(agentctl(*state, "doctor").out, "set ANTHROPIC_API_KEY");
	scratch_setenv(*state, "ANTHROPIC_AUTH_TOKEN", "not-to-be-shown");
	assert_contains(agentctl(*state, "doctor").out, "ANTHROPIC_AUTH_TOKEN");
	scratch_setenv(*state, "ANTHROPIC_API_KEY", "not-to-be-shown");

	struct run run = agentctl(*state, "doctor");

	assert_true(g_regex_match_simple("^seccomp +on ", run.out, G_REGEX_MULTILINE, 0));
	assert_true(g_regex_match_simple("^API key +on ", run.out, G_REGEX_MULTILINE, 0));
	assert_lacks(run.out, "not-to-be-shown");
	assert_int_equal(run.status, strstr(run.out, " missing ") != NULL);
}

static void flags_add_hosts_to_the_configured_ones_and_choose_the_model(void **state)
{
	add_configuration(*state, "[network]\nallow=127.0.0.1:1\n");

	struct run run = agentctl(*state, "--allow-host", "127.0.0.1:2", "--allow-host",
	                          "127.0.0.1:3", "--model", "chosen", "doctor");

	assert_contains(run.out, "only 127.0.0.1:1, 127.0.0.1:2, 127.0.0.1:3\n");
	assert_contains(run.out, "anthropic: chosen\n");
}

static void doctor_does_not_demand_a_key_for_a_local_server(void **state)
{
	struct run hosted = agentctl(*state, "-o", "model.provider=openai", "doctor");
	struct run local = agentctl(*state, "-o", "model.provider=openai", "-o",
	                            "model.base_url=http://127.0.0.1:1/v1", "doctor");

	assert_contains(hosted.out, "To chat or ask, set OPENAI_API_KEY");
	assert_contains(local.out, "If the server wants one, set OPENAI_API_KEY");
}

static void mcp_relays_and_waits_for_replies_after_its_input_ends(void **state)
{
	put_file(*state, "../requests",
	         "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{}}\n"
	         "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":"
	         "{\"name\":\"bash\",\"arguments\":{\"command\":\"echo $((6 * 7))x\"}}}\n");
	assert_contains(host_shell(*state, PROGRAM("agentctl") " mcp <../requests"), "42x");
}

static void ctrl_c_at_the_question_is_sent_as_a_cancel_and_not_as_a_no(void **state)
{
	put_file(*state, "../wrapper",
	         "#!/bin/sh\ntee \"$0.heard\" | " PROGRAM("toolworker") " \"$@\" | cat\n");
	host_shell(*state, "chmod +x ../wrapper");

	g_autoptr(Terminal) terminal = terminal_start(
		*state, 80, AGENTCTL("-o", "tools.program=../wrapper", "call", "bash", ASKED));

	terminal_expect_last(terminal, "[N]o:");
	terminal_type(terminal, CTRL_C);
	assert_int_equal(terminal_finish(terminal), EXIT_INTERRUPTED);
	assert_contains(file_text(*state, "../wrapper.heard"), "{\"action\":\"cancel\"}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(tools_shows_how_to_call_each_one),
		scratch_test(call_prints_the_result_and_takes_numbers_as_typed),
		scratch_test(a_failed_call_is_status_1),
		scratch_test(call_can_print_the_whole_result),
		scratch_test(controls_in_a_file_are_spelled_out),
		scratch_test(read_only_reaches_the_private_toolworker),
		scratch_test(with_nobody_to_ask_only_yes_approves),
		scratch_test(yes_never_approves_what_is_denied),
		scratch_test(call_asks_at_a_terminal),
		scratch_test(policy_check_gives_the_verdict_first_and_runs_nothing),
		scratch_test(doctor_lists_the_layers_and_never_shows_the_key),
		scratch_test(flags_add_hosts_to_the_configured_ones_and_choose_the_model),
		scratch_test(doctor_does_not_demand_a_key_for_a_local_server),
		scratch_test(mcp_relays_and_waits_for_replies_after_its_input_ends),
		scratch_test(ctrl_c_at_the_question_is_sent_as_a_cancel_and_not_as_a_no),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
