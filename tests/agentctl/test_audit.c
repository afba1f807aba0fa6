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

static json_int_t last_end(Scratch *scratch, const char *command, const char *key)
{
	agentctl(scratch, "call", "bash", format("command=%s", command), "timeout=10");

	json_auto_t *records = json_lines(agentctl(scratch, "audit", "--json").out);
	json_t *end = json_array_get(records, json_array_size(records) - 1);

	assert_string_equal(json_get_text(end, "host"), g_get_host_name());
	assert_non_null(json_object_get(end, key));
	return json_get_integer(end, key);
}

static void an_end_says_how_the_command_ended_and_what_it_used(void **state)
{
	assert_int_equal(last_end(*state, "exit 3", "exit_status"), 3);
	assert_int_equal(last_end(*state, "kill -SEGV $$", "signal"), 11);
	assert_in_range(
		last_end(*state, "dd if=/dev/zero of=/dev/null bs=64M count=1", "peak_memory"),
		64 << 20, 128 << 20);
	assert_true(
		last_end(
			*state,
			"until (($(cut -d' ' -f14 /proc/$$/stat) >= 5)); do for _ in {1..9999}; do :; done; done",
			"cpu_ms") >= 50);
}

static void old_files_are_pruned_on_record_and_the_chain_still_verifies(void **state)
{
	const char *const *call = AGENTCTL("--option=audit.keep_days=7", "call", "task_list");

	make_calls(*state);
	host_shell(*state, "touch -d '2 days ago' " LOG);
	run_program(*state, call); /* which begins today's file */
	assert_contains(agentctl(*state, "audit").out, "echo first");

	host_shell(*state, "set -- " LOG "; touch -d '8 days ago' $1");
	agentctl(*state, "call", "task_list");
	assert_contains(agentctl(*state, "audit").out, "echo first");
	run_program(*state, call);
	assert_lacks(agentctl(*state, "audit").out, "echo first");
	assert_int_equal(count_rows(*state, "--tool", "task_list"), 3);
	assert_contains(agentctl(*state, "audit", "--json").out, "\"through\":6,");
	assert_contains(assert_exits(agentctl(*state, "audit", "--verify"), 0).out,
	                "record 7: older ones were removed by audit.keep_days");

	agentctl(*state, "--option=audit.rotate_size=1", "call", "task_list");
	host_shell(*state, "set -- " LOG "; rm $1");
	assert_contains(agentctl(*state, "audit", "--verify").out, "no record says why");
}

static void records_can_go_to_stderr_too(void **state)
{
	struct run run = agentctl(*state, "--option=audit.stderr=true", "call", "task_list");

	assert_string_equal(run.err, host_shell(*state, "cat " LOG));
}

static void the_checks_fail_while_the_log_cannot_be_written(void **state)
{
	const char *const *check = WORDS(PROGRAM("toolworker"), "--workspace", ".", "--check-jail");

	assert_exits(run_program(*state, check), EXIT_DONE);
	put_file(*state, "../home/.local/state/agentd/audit/00000009.jsonl/a folder in its place",
	         "");
	assert_contains(assert_exits(agentctl(*state, "doctor"), EXIT_FAILED).out,
	                "cannot write the audit log");
	assert_contains(assert_exits(run_program(*state, check), EXIT_FAILED).err,
	                "cannot write the audit log");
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
		scratch_test(an_end_says_how_the_command_ended_and_what_it_used),
		scratch_test(old_files_are_pruned_on_record_and_the_chain_still_verifies),
		scratch_test(records_can_go_to_stderr_too),
		scratch_test(the_checks_fail_while_the_log_cannot_be_written),
		scratch_test(verify_names_a_record_that_was_changed),
		scratch_test(follow_prints_calls_as_they_end),
		scratch_test(the_log_can_be_read_from_a_folder_that_is_no_workspace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
