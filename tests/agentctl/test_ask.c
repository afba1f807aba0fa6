#include "tests/support/agentctl.h"

/* The types of the events, separated by spaces. */
static const char *types_of(const json_t *events)
{
	GString *types = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(events); i++)
		g_string_append_printf(types, "%s ",
		                       json_get_text(json_array_get(events, i), "type"));
	return until_teardown(g_strchomp(g_string_free(types, false)));
}

static json_t *find_event(const json_t *events, const char *type)
{
	for (size_t i = 0; i < json_array_size(events); i++)
		if (text_equal(json_get_text(json_array_get(events, i), "type"), type))
			return json_array_get(events, i);
	return NULL;
}

static void the_answer_goes_to_stdout_as_markdown_and_activity_to_stderr(void **state)
{
	script_model(*state, RUNS("echo made > file; echo printed"), RUNS("sudo true"),
	             SAYS("It is **done**."));

	struct run run = assert_exits(agentctl(*state, "ask", "make", "a", "file"), 0);

	assert_string_equal(run.out, "It is **done**.\n");
	assert_contains(run.err, "✓ bash echo made > file; echo printed");
	assert_contains(run.err, "\n  printed\n");
	assert_contains(run.err, "✗ bash sudo true  denied");
	assert_lacks(run.err, "\033");
	assert_string_equal(file_text(*state, "file"), "made\n");
}

static void the_task_list_shows_where_the_work_stands(void **state)
{
	for (int i = 1; i <= 8; i++)
		assert_exits(agentctl(*state, "call", "task_create", format("subject=Step %d", i)),
		             0);
	script_model(*state, CALLS("task_create", "'subject':'Last\\u001b'"),
	             CALLS("task_update", "'id':1,'status':'completed'"),
	             CALLS("task_update", "'id':2,'status':'in_progress'"), SAYS("Done."));

	const char *shown = assert_exits(agentctl(*state, "ask", "go"), 0).err;

	assert_contains(shown, "  [ ] Step 8\n  and 1 more\n");
	assert_contains(shown, "ms\n  [>] Step 2\n  [ ] Step 3\n");
	assert_contains(shown, "  [ ] Last\\x1b\n");
}

static void controls_from_the_model_are_spelled_out_in_a_pipe_too(void **state)
{
	script_model(*state, SAYS("a\\u001b[2Jb"));
	assert_string_equal(agentctl(*state, "ask", "hello").out, "a\\x1b[2Jb\n");
}

static void json_is_one_event_a_line(void **state)
{
	put_file(*state, "file", "old\n");
	script_model(*state, CALLS("edit_file", "'path':'file','old_text':'old','new_text':'new'"),
	             SAYS("Done."));

	struct run run = assert_exits(agentctl(*state, "ask", "--json", "edit it"), 0);
	json_auto_t *events = json_lines(run.out);
	json_t *result = find_event(events, "result");

	assert_string_equal(types_of(events), "begin context call start result text context end");
	assert_string_equal(json_get_text(find_event(events, "call"), "tool"), "edit_file");
	assert_string_equal(json_get_text(result, "outcome"), "ok");
	assert_contains(
		json_get_text(json_array_get(json_object_get(result, "diffs"), 0), "new_text"),
		"new");
	assert_contains(agentctl(*state, "audit", "--json").out, json_get_text(result, "call"));
	assert_string_equal(json_get_text(find_event(events, "end"), "stop_reason"), "end_turn");
	assert_string_equal(run.err, "");
}

static void a_turn_that_fails_says_why_and_is_status_1(void **state)
{
	script_model(*state, RUNS("true"));

	struct run run = assert_exits(agentctl(*state, "ask", "--json", "hello"), 1);
	json_auto_t *events = json_lines(run.out);

	assert_contains(run.err, "the script has no more replies");
	assert_contains(json_get_text(find_event(events, "error"), "text"), "no more replies");
}

static void a_turn_that_runs_out_of_steps_is_status_1(void **state)
{
	script_model(*state, RUNS("true"), RUNS("true"), SAYS("Done."));
	assert_contains(
		assert_exits(agentctl(*state, "-o", "agent.max_steps=1", "ask", "hello"), 1).err,
		"agent.max_steps");
}

static void with_nobody_to_ask_the_call_is_denied_and_the_turn_goes_on(void **state)
{
	script_model(*state, RUNS("git reset --hard; touch ran"), SAYS("Done."));

	struct run run = assert_exits(agentctl(*state, "ask", "hello"), 0);

	assert_contains(run.err, "denied");
	assert_contains(run.err, "--yes");
	assert_false(file_exists(*state, "ran"));
	assert_exits(agentctl(*state, "--yes", "ask", "hello"), 0);
	assert_true(file_exists(*state, "ran"));
	assert_contains(agentctl(*state, "audit").out, "with --yes");
}

static void piped_lines_are_a_chat_that_stops_at_a_failure(void **state)
{
	script_model(*state, SAYS("One."), SAYS("Two."));
	put_file(*state, "../lines", "first\n\nsecond\nthird\n/help\n");

	struct run run = run_program(*state, WORDS("sh", "-c", PROGRAM("agentctl") " <../lines"));

	assert_string_equal(assert_exits(run, 1).out, "One.\nTwo.\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_answer_goes_to_stdout_as_markdown_and_activity_to_stderr),
		scratch_test(the_task_list_shows_where_the_work_stands),
		scratch_test(controls_from_the_model_are_spelled_out_in_a_pipe_too),
		scratch_test(json_is_one_event_a_line),
		scratch_test(a_turn_that_fails_says_why_and_is_status_1),
		scratch_test(a_turn_that_runs_out_of_steps_is_status_1),
		scratch_test(with_nobody_to_ask_the_call_is_denied_and_the_turn_goes_on),
		scratch_test(piped_lines_are_a_chat_that_stops_at_a_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
