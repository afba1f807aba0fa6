/* What a client can do to a conversation besides prompting: steer, plan, rewind, and call. */
#include "common/meta_acp.h"
#include "tests/support/acp_client.h"

#define RUNS(command) "{'calls': [{'name': 'bash', 'arguments': {'command': '" command "'}}]}"
#define WAITS "touch began; until [ -e go ]; do sleep 0.01; done"

static void converse(Editor *editor, const char *prompt)
{
	mock_reply(editor->rig->mock, "{'thinking': 'So.', 'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, prompt), "end_turn");
}

static void keep_answer(void *answer, json_t *result, const GError *error)
{
	*(const char **)answer = spelled(result);
}

/* Returns once the session has it, since that answers in order. */
static void steer(Editor *editor, const char *text, const char **answer)
{
	json_t *params = quoted_json(
		"{'sessionId': '%s', 'modeId': 'default', 'prompt': [{'type': 'text', 'text': '%s'}]}",
		editor->session, text);

	rpc_request(editor->rpc, ACP_STEER, json_incref(params), keep_answer, answer);
	json_decref(rpc_call(editor->rpc, "session/set_mode", params, NULL));
}

static void steering_reaches_the_next_step_or_else_comes_back(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);
	const char *answer = NULL;

	mock_reply(rig->mock, RUNS(WAITS));
	mock_reply(rig->mock, "{'text': 'Done.'}");
	editor_send_prompt(editor, "Go");
	assert_eventually(file_exists(rig->scratch, "began"));
	steer(editor, "Use tabs", &answer);
	assert_null(answer);
	put_file(rig->scratch, "go", "");
	assert_string_equal(editor_await(editor), "end_turn");
	assert_string_equal(answer, "{'taken':true}");
	assert_true(g_pattern_match_simple("*tool_result*'text':'Use tabs'}]}]",
	                                   messages_sent(rig, 1)));

	mock_reply(rig->mock, "{'cut': 1, 'hang': true}");
	editor_send_prompt(editor, "Again");
	assert_eventually(mock_request_count(rig->mock) == 3);
	steer(editor, "Too late", &answer);
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");
	assert_string_equal(answer, "{'taken':false}");
	assert_string_equal(
		editor_call(editor, ACP_STEER,
	                    quoted_json("{'prompt': [{'type': 'text', 'text': 'Idle'}]}")),
		"ok");
	assert_string_equal(spelled(editor->result), "{'taken':false}");
	assert_string_equal(editor_call(editor, "session/load", NULL), "ok");
	assert_contains(spelled(editor->updates),
	                "'user_message_chunk','content':{'type':'text','text':'Use tabs'");
	assert_lacks(spelled(editor->updates), "Too late");
}

static void in_plan_mode_the_jail_keeps_the_workspace_until_the_plan_is_accepted(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	put_file(rig->scratch, "file", "old");
	mock_reply(rig->mock, RUNS("true")); /* which leaves a runner that could write */
	converse(editor, "Warm up");
	assert_contains(editor_call(editor, "session/set_mode", quoted_json("{'modeId': 'x'}")),
	                "the modes are");
	assert_string_equal(
		editor_call(editor, "session/set_mode", quoted_json("{'modeId': 'plan'}")), "ok");
	editor->choice = "reject_once";
	mock_reply(
		rig->mock,
		RUNS("echo new >file; rm file; mv file moved; mkdir made; echo scratch >$TMPDIR/a; cat $TMPDIR/a file"));
	mock_reply(
		rig->mock,
		"{'calls': [{'name': 'write_file', 'arguments': {'path': 'made', 'content': ''}}, {'name': 'task_create', 'arguments': {'subject': 'Paint'}}]}");
	converse(editor, "Plan it");
	assert_string_equal(host_shell(rig->scratch, "ls; cat file"), "file\nold");
	assert_true(g_pattern_match_simple(
		"*Plan mode is on*scratch\\nold*jail: In plan mode*read-only for now*",
		messages_sent(rig, -1)));
	assert_contains(
		spelled(editor->updates),
		"'plan','entries':[{'content':'Paint','priority':'medium','status':'pending'}]");
	assert_contains(spelled(editor->questions), "'kind':'switch_mode'");

	editor_leave(editor);
	editor = editor_resume(rig, editor->session);
	assert_contains(spelled(editor->result), "'currentModeId':'plan'");
	editor->choice = "allow_once";
	mock_reply(rig->mock, "{'text': 'The plan.'}");
	mock_reply(rig->mock, RUNS("echo new >file"));
	converse(editor, "Again");
	assert_string_equal(file_text(rig->scratch, "file"), "new\n");
	assert_contains(spelled(editor->updates),
	                "'current_mode_update','currentModeId':'default'");
	assert_int_equal(json_array_size(editor->questions), 1);
}

static void a_rewind_takes_back_a_prompt_and_all_after_it_even_a_summary(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_summarise_with(rig->mock, quoted_json("{'text': 'The gist.'}"));
	converse(editor, "First");
	converse(editor, "Second");
	assert_string_equal(editor_call(editor, ACP_COMPACT, quoted_json("{'focus': 'the tests'}")),
	                    "end_turn");
	assert_contains(messages_sent(rig, -1), "asks this of it: the tests");
	converse(editor, "Third");
	assert_string_equal(editor_call(editor, ACP_REWIND, quoted_json("{'turn': 2}")), "ok");
	assert_contains(editor_call(editor, ACP_REWIND, quoted_json("{'turn': 3}")),
	                "still counts");
	editor_leave(editor);
	editor = editor_resume(rig, editor->session);
	converse(editor, "Fourth");
	assert_contains(messages_sent(rig, -1), "First");
	assert_false(g_regex_match_simple("Second|Third|gist", messages_sent(rig, -1), 0, 0));
	assert_string_equal(editor_call(editor, ACP_STATUS, NULL), "ok");
	assert_contains(spelled(editor->result),
	                "'prompts':[{'turn':1,'text':'First'},{'turn':4,'text':'Fourth'}]");
}

static void the_model_can_be_changed_and_the_status_follows(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_list_models(rig->mock,
	                 quoted_json("[{'id': 'a'}, {'id': 'b', 'max_input_tokens': 50000}]"));
	converse(editor, "First");
	assert_string_equal(editor_call(editor, ACP_MODEL, NULL), "ok");
	assert_string_equal(spelled(editor->result), "{'models':['a','b']}");
	assert_string_equal(editor_call(editor, ACP_MODEL, quoted_json("{'name': 'b'}")), "ok");
	converse(editor, "Second");
	assert_contains(mock_request(rig->mock, -1), "\"model\":\"b\",\"max_tokens\":12500");
	assert_string_equal(
		editor_call(
			editor, ACP_CALL,
			quoted_json(
				"{'name': 'bash', 'arguments': {'command': 'sleep 600', 'background': true}}")),
		"ok");
	assert_string_equal(editor_call(editor, ACP_STATUS, NULL), "ok");
	assert_true(g_pattern_match_simple(
		"*'name':'b'*'window':50000,'assumed':false*'output':20}*'jobs':[{'id':1,'title':'sleep 600'}]*",
		spelled(editor->result)));
}

static void a_client_that_has_notices_gets_them_as_acp_defines_them(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	assert_string_equal(
		editor_call(editor, "initialize",
	                    quoted_json("{'clientCapabilities': {'session': {'notices': {}}}}")),
		"ok");
	assert_string_equal(editor_call(editor, ACP_COMPACT, NULL), "end_turn");
	assert_string_equal(
		spelled(editor->updates),
		"[{'sessionUpdate':'notice','severity':'warning','title':'There is nothing to summarise.'}]");
	assert_string_equal(editor->notices->str, "");
}

static void a_job_can_be_stopped_in_plan_mode(void **state)
{
	Editor *editor = editor_start(*state, NULL);

	editor_call(
		editor, ACP_CALL,
		quoted_json(
			"{'name': 'bash', 'arguments': {'command': 'sleep 600', 'background': true}}"));
	assert_string_equal(
		editor_call(editor, "session/set_mode", quoted_json("{'modeId': 'plan'}")), "ok");
	editor_call(editor, ACP_CALL, quoted_json("{'name': 'job_stop', 'arguments': {'id': 1}}"));
	assert_contains(spelled(editor->result), "Job 1 has ended");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(steering_reaches_the_next_step_or_else_comes_back),
		rig_test(in_plan_mode_the_jail_keeps_the_workspace_until_the_plan_is_accepted),
		rig_test(a_rewind_takes_back_a_prompt_and_all_after_it_even_a_summary),
		rig_test(the_model_can_be_changed_and_the_status_follows),
		rig_test(a_client_that_has_notices_gets_them_as_acp_defines_them),
		rig_test(a_job_can_be_stopped_in_plan_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
