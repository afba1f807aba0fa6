#include "tests/support/agentctl.h"
#include "tests/support/terminal.h"

#define LOG "../home/.local/state/agentd/audit/*.jsonl"

static void make_calls(Scratch *scratch)
{
	agentctl(scratch, "call", "bash", "command=echo first");
	agentctl(scratch, "call", "read_file", "path=absent");
	agentctl(scratch, "call", "bash", "command=sudo third");
}

static int count_lines(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

#define count_rows(scratch, ...) \
	MAX(count_lines(assert_exits(agentctl(scratch, "audit", __VA_ARGS__), 0).out) - 1, 0)

static void an_empty_log_says_so(void **state)
{
	struct run run = assert_exits(agentctl(*state, "audit"), 0);

	assert_string_equal(run.out, "");
	assert_contains(run.err, "holds no calls");
}

static void the_table_has_a_row_for_each_call(void **state)
{
	make_calls(*state);

	const char *table = assert_exits(agentctl(*state, "audit"), 0).out;

	if (!g_regex_match_simple("^TIME +USER +TOOL +OUTCOME +TOOK +SUBJECT\n"
	                          "[-0-9]+ [:0-9]+  \\S+ +bash +ok +\\S+s +echo first\n"
	                          ".* read_file +error .* absent\n"
	                          ".* bash +denied .* \\[\\S+\\] sudo third\n$",
	                          table, 0, 0))
		fail_msg("%s", table);
}

static void filters_choose_rows(void **state)
{
	make_calls(*state);
	assert_int_equal(count_rows(*state, "--tool", "bash"), 2);
	assert_int_equal(count_rows(*state, "--tool", "bash", "--outcome", "denied"), 1);
	assert_int_equal(count_rows(*state, "--user", format("%u", getuid())), 3);
	assert_int_equal(count_rows(*state, "--user", g_get_user_name()), 3);
	assert_int_equal(count_rows(*state, "--user", "somebody-else"), 0);
	assert_int_equal(count_rows(*state, "--since", "1h"), 3);
	assert_int_equal(count_rows(*state, "--until", "1h"), 0);
	assert_int_equal(count_rows(*state, "--since", "2020-02-29 12:00"), 3);
	assert_int_equal(count_rows(*state, "--since", "2200-01-01T00:00:00Z"), 0);
	assert_int_equal(count_rows(*state, "--conversation", "0"), 0);
}

static void json_gives_whole_records_and_a_filter_keeps_both_ends_of_a_call(void **state)
{
	make_calls(*state);

	json_auto_t *all = json_lines(agentctl(*state, "audit", "--json").out);
	json_auto_t *denied =
		json_lines(agentctl(*state, "audit", "--json", "--outcome", "denied").out);

	assert_int_equal(json_array_size(all), 6);
	assert_int_equal(json_array_size(denied), 2);
	assert_string_equal(
		json_get_text(json_object_get(json_array_get(denied, 0), "arguments"), "command"),
		"sudo third");
}

static void a_logged_command_cannot_forge_a_row_or_drive_the_terminal(void **state)
{
	agentctl(*state, "call", "bash", "command=: \033[2J\ntrue");

	const char *table = agentctl(*state, "audit").out;

	assert_contains(table, ": \\x1b[2J\\ntrue\n");
	assert_int_equal(count_lines(table), 2);
}

static void a_call_with_no_end_shows_as_interrupted(void **state)
{
	make_calls(*state);
	host_shell(*state, "sed -i '$d' " LOG);
	assert_contains(agentctl(*state, "audit", "--outcome", "interrupted").out, "sudo third");
}

static void verify_names_a_record_that_was_changed(void **state)
{
	make_calls(*state);
	assert_contains(assert_exits(agentctl(*state, "audit", "--verify"), 0).out,
	                "intact: 6 records");
	host_shell(*state, "sed -i '3s/absent/secret/' " LOG);
	assert_contains(assert_exits(agentctl(*state, "audit", "--verify"), 1).out,
	                "record 3 was changed");
	assert_contains(assert_exits(agentctl(*state, "audit", "--verify", "--json"), 1).out,
	                "\"intact\":false");
}

static void follow_prints_calls_as_they_end(void **state)
{
	agentctl(*state, "call", "bash", "command=echo before");

	g_autoptr(Terminal) terminal = terminal_start(*state, 100, AGENTCTL("audit", "--follow"));

	terminal_expect(terminal, "echo before");
	agentctl(*state, "call", "bash", "command=echo after");
	terminal_expect(terminal, "echo after");
	terminal_type(terminal, CTRL_C);
	assert_int_equal(terminal_finish(terminal), 130);
}

static void the_log_can_be_read_from_a_folder_that_is_no_workspace(void **state)
{
	Scratch *scratch = *state;

	agentctl(scratch, "call", "bash", "command=echo first");
	assert_contains(host_shell(scratch, "cd; " PROGRAM("agentctl") " audit"), "echo first");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_empty_log_says_so),
		scratch_test(the_table_has_a_row_for_each_call),
		scratch_test(filters_choose_rows),
		scratch_test(json_gives_whole_records_and_a_filter_keeps_both_ends_of_a_call),
		scratch_test(a_logged_command_cannot_forge_a_row_or_drive_the_terminal),
		scratch_test(a_call_with_no_end_shows_as_interrupted),
		scratch_test(verify_names_a_record_that_was_changed),
		scratch_test(follow_prints_calls_as_they_end),
		scratch_test(the_log_can_be_read_from_a_folder_that_is_no_workspace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
