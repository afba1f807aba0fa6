/* Conversations that outgrow the model. */
#include "common/meta_acp.h"
#include "tests/support/acp_client.h"

static Editor *start(Rig *rig, const char *const *settings)
{
	mock_summarise_with(rig->mock, quoted_json("{'text': 'The gist.'}"));
	return editor_start(rig, settings);
}

static void chat(Editor *editor, const char *prompt)
{
	mock_reply(editor->rig->mock, "{'thinking': 'Hm.', 'text': 'An early answer.'}");
	assert_string_equal(editor_prompt(editor, prompt), "end_turn");
}

static void near_the_limit_a_turn_is_summarised_and_goes_on(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, WORDS("model.context_tokens=50000"));

	chat(editor, "An early question");
	mock_reply(rig->mock, "{'input': 40000, 'calls': [{'name': 'bash', 'arguments':"
	                      " {'command': 'echo out$((1+1))'}}]}");
	mock_reply(rig->mock, "{'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "The task"), "end_turn");
	assert_string_equal(editor->said->str, "Done.");
	assert_contains(editor->notices->str, "Summarised: the context now holds about ");
	assert_true(g_pattern_match_simple("*An early question*The task*result: out2*",
	                                   messages_sent(rig, -2)));
	assert_true(g_pattern_match_simple("*The gist.*The task*", messages_sent(rig, -1)));
	assert_lacks(messages_sent(rig, -1), "early");
}

static void a_conversation_too_large_to_send_is_summarised_in_parts(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);
	g_autoptr(GString) read = g_string_new(NULL);
	g_autofree char *filler = g_strnfill(20000, 'x');

	for (int i = 0; i < 6; i++)
		chat(editor, format("%s fact%d", filler, i));
	mock_limit_size(rig->mock, 20000);

	size_t first = mock_request_count(rig->mock);

	chat(editor, format("%s fact6", filler));
	for (size_t i = first; i < mock_request_count(rig->mock) - 1; i++)
		if (strlen(messages_sent(rig, i)) < 19000)
			g_string_append(read, messages_sent(rig, i));
	assert_true(
		g_pattern_match_simple("*fact0*fact1*fact2*fact3*fact4*fact5*fact6*", read->str));
	assert_contains(messages_sent(rig, -2), "<summary-so-far>\\nThe gist.");
	assert_lacks(messages_sent(rig, -1), "xxx");
}

/* The server's window is far smaller than model.context_tokens says, as is usual with a local one.
 */
static void a_prompt_too_large_to_repeat_after_the_summary_is_summarised_too(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);
	g_autofree char *filler = g_strnfill(3000, 'x');

	chat(editor, "An early question");
	mock_limit_size(rig->mock, strlen(mock_request(rig->mock, 0)) + 1000);
	chat(editor, filler);
	assert_contains(messages_sent(rig, -2), filler);
	assert_contains(messages_sent(rig, -1), "The gist.");
	assert_lacks(messages_sent(rig, -1), "xxx");
}

static void a_window_too_small_for_the_tools_fails_the_turn(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);

	mock_limit_size(rig->mock, 2000);
	assert_contains(editor_prompt(editor, "Go"), "too long");
}

static void a_reply_cut_off_by_the_context_window_is_asked_for_again(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);

	mock_reply(rig->mock, "{'stop': 'model_context_window_exceeded', 'calls': [{'name': 'bash',"
	                      " 'arguments': {'command': 'touch ran'}}]}");
	chat(editor, "Go");
	assert_contains(messages_sent(rig, -1), "The gist.");
	assert_false(file_exists(rig->scratch, "ran"));
}

static void a_client_can_compact_and_the_full_history_stays_stored(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);

	assert_string_equal(editor_call(editor, ACP_COMPACT, NULL), "end_turn");
	assert_contains(editor->notices->str, "nothing to summarise");
	chat(editor, "A first question");
	assert_string_equal(editor_call(editor, ACP_COMPACT, NULL), "end_turn");
	editor_leave(editor);
	editor = editor_resume(rig, editor->session);
	chat(editor, "A second question");
	assert_contains(messages_sent(rig, -1), "The gist.");
	assert_lacks(messages_sent(rig, -1), "A first question");
	assert_string_equal(editor_call(editor, "session/load", NULL), "ok");
	assert_contains(spelled(editor->updates), "A first question");
}

static void a_failed_summary_loses_nothing(void **state)
{
	Rig *rig = *state;
	Editor *editor = start(rig, NULL);

	chat(editor, "A first question");
	mock_summarise_with(rig->mock, quoted_json("{'text': ' '}"));
	assert_contains(editor_call(editor, ACP_COMPACT, NULL), "the model wrote no summary");
	mock_limit_size(rig->mock, 10);
	assert_contains(editor_prompt(editor, "Go"), "cannot summarise the conversation: ");
	mock_limit_size(rig->mock, SIZE_MAX);
	chat(editor, "Again");
	assert_contains(messages_sent(rig, -1), "A first question");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(near_the_limit_a_turn_is_summarised_and_goes_on),
		rig_test(a_conversation_too_large_to_send_is_summarised_in_parts),
		rig_test(a_prompt_too_large_to_repeat_after_the_summary_is_summarised_too),
		rig_test(a_window_too_small_for_the_tools_fails_the_turn),
		rig_test(a_reply_cut_off_by_the_context_window_is_asked_for_again),
		rig_test(a_client_can_compact_and_the_full_history_stays_stored),
		rig_test(a_failed_summary_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
