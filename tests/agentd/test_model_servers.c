/* What each maker's server, and each imitation of one, needs of us. */
#include <signal.h>

#include "agentd/model/api.h"
#include "tests/support/acp_client.h"

#define CHAT WORDS("model.provider=openai")
#define RESPONSES WORDS("model.provider=openai", "openai.api=responses")
#define ECHO "'calls': [{'name': 'bash', 'arguments': {'command': 'echo out'}}]"
#define DELTA(delta) "data: {'choices': [{'delta': " delta "}]}\n\n"
#define CALL_WITH_ID(id) \
	DELTA("{'tool_calls': [{'id': '" id "', 'function': {'name': 'task_list'}}]}")
#define STOP "data: {'choices': [{'delta': {}, 'finish_reason': 'stop'}]}\n\n"

static void queue_stream(Rig *rig, const char *quoted)
{
	g_autofree char *bytes = g_strdelimit(g_strdup(quoted), "'", '"');

	mock_queue(rig->mock, json_pack("{s:s}", "stream", bytes));
}

static void finish_turn(Editor *editor)
{
	mock_reply(editor->rig->mock, "{'thinking': 'So.', 'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
}

static const char *body_sent(Rig *rig, int index)
{
	json_auto_t *request = mock_request_json(rig->mock, index);

	return spelled(request);
}

static void responses_gets_its_items_back_intact_also_after_a_resume(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, RESPONSES);

	mock_reply(
		rig->mock,
		"{'thinking': 'Let me see.', 'text': 'Looking.', 'input': 900, 'cached': 800, " ECHO
		"}");
	mock_reply(rig->mock,
	           "{'thinking': 'Again.', 'calls': [{'name': 'bash', 'arguments': '{'}]}");
	finish_turn(editor);
	assert_string_equal(editor->said->str, "Looking.Done.");
	assert_contains(spelled(editor->updates),
	                "'agent_thought_chunk','content':{'type':'text','text':'Let me see.'");
	assert_contains(spelled(editor->result), "'cached':800");
	editor_leave(editor);
	finish_turn(editor_resume(rig, editor->session));
	assert_true(g_pattern_match_simple(
		"*'store':false*secret1*'phase':'commentary'*'call_id':'call_1_0','output':'out*secret2*secret3*'final_answer'*",
		body_sent(rig, -1)));
}

static void responses_runs_no_call_of_a_reply_that_was_cut_off_or_failed(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, RESPONSES);

	mock_reply(rig->mock, "{'thinking': 'Hm.', 'stop': 'max_output_tokens', " ECHO "}");
	assert_string_equal(editor_prompt(editor, "Go"), "max_tokens");
	assert_lacks(spelled(editor->updates), "tool_call");
	queue_stream(
		rig,
		"data: {'type': 'response.failed', 'response': {'error': {'code': 'invalid_prompt', 'message': 'No good'}}}\n\n");
	assert_string_equal(editor_prompt(editor, "Go"), "the model broke off its reply: No good");
	queue_stream(
		rig,
		"data: {'type': 'response.completed', 'response': {'output': [{'type': 'message', 'content': [{'type': 'refusal', 'refusal': 'I will not.'}]}]}}\n\n");
	assert_string_equal(editor_prompt(editor, "Go"), "refusal");
	assert_string_equal(editor->said->str, "I will not.");
	finish_turn(editor);
	assert_int_equal(mock_request_count(rig->mock), 4);
}

static void responses_stops_asking_for_summaries_that_are_refused(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, RESPONSES);

	mock_imitate(rig->mock, IMITATE_UNVERIFIED);
	finish_turn(editor);
	finish_turn(editor);
	assert_contains(body_sent(rig, 0), "'reasoning':{'summary':'auto'}");
	assert_int_equal(mock_request_count(rig->mock), 3);
}

static void responses_goes_on_without_reasoning_that_is_refused(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, RESPONSES);

	mock_reply(rig->mock, "{'thinking': 'Hm.', " ECHO "}");
	mock_reply(rig->mock,
	           "{'status': 400, 'error': 'The encrypted content could not be verified.'}");
	finish_turn(editor);
	assert_lacks(body_sent(rig, -1), "secret1");
	assert_contains(editor->notices->str, "without the thinking so far");
}

/* Nothing is sent, since those hosts are real. */
static void responses_is_chosen_for_openais_own_hosts_which_get_no_claude(void **state)
{
	static const struct {
		const char *url;
		const struct dialect *dialect;
	} cases[] = {
		{ "https://api.openai.com/v1", &responses_dialect },
		{ "https://EU.api.openai.com/v1/", &responses_dialect },
		{ "https://api.openai.com.example.com/v1", &chat_dialect },
		{ "https://myapi.openai.com/v1", &chat_dialect },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct options options = {
			.overrides = (char **)WORDS("model.provider=openai",
			                            "model.name=claude-sonnet-4-6",
			                            format("model.base_url=%s", cases[i].url))
		};
		g_autoptr(Settings) settings = settings_load(&options, NULL, NULL);
		g_autoptr(GError) error = NULL;

		assert_ptr_equal(settings->dialect, cases[i].dialect);
		if (cases[i].dialect != &responses_dialect)
			continue;
		assert_null(model_new(settings, NULL, &error));
		assert_contains(error->message, "is not one of OpenAI's models");
	}
}

static void the_server_gives_the_figures_and_a_setting_wins(void **state)
{
#define CLAUDE \
	"[{'id': 'other'}, {'id': 'claude-sonnet-5-6', 'max_input_tokens': 1000000, 'max_tokens': 128000, 'capabilities': {'thinking': {'types': {'adaptive': {'supported': true}}}}}]"
	const struct {
		const char *models;
		const char *const *settings;
		const char *sent, *unsent;
		int window;
	} cases[] = {
		{ CLAUDE, NULL,
		  "'model':'claude-sonnet-5-6','max_tokens':64000,*'thinking':{'type':'adaptive','display':'summarized'}",
		  "eager", 1000000 },
		{ CLAUDE,
		  WORDS("model.max_tokens=900", "model.context_tokens=50000",
		        "anthropic.thinking=default"),
		  "'max_tokens':900,", "adaptive", 50000 },
		{ NULL, NULL, "'max_tokens':32000,", "adaptive", 200000 },
		{ "[{'id': 'claude-sonnet-5-6', 'max_input_tokens': null, 'max_tokens': -1}]", NULL,
		  "'max_tokens':32000,", "adaptive", 200000 },
		{ "[{'id': 'local.gguf', 'meta': {'n_ctx': 16384}}]", NULL, "'max_tokens':4096,",
		  "adaptive", 16384 },
		{ "[{'id': 'local.gguf', 'meta': {'n_ctx': 16384}}]", CHAT, "'model':'local.gguf'",
		  "max_tokens", 16384 },
		{ "[{'id': 'a'}, {'id': 'b', 'context_length': 65536, 'top_provider': {'max_completion_tokens': 8192}}]",
		  WORDS("model.provider=openai", "model.name=b"), "'model':'b','max_tokens':8192,",
		  "claude", 65536 },
	};
	Rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		Editor *editor = editor_start(rig, cases[i].settings);

		mock_list_models(rig->mock,
		                 cases[i].models ? quoted_json("%s", cases[i].models) : NULL);
		finish_turn(editor);
		assert_true(
			g_pattern_match_simple(format("*%s*", cases[i].sent), body_sent(rig, -1)));
		assert_lacks(body_sent(rig, -1), cases[i].unsent);
		assert_contains(spelled(editor->updates), format("'size':%d}", cases[i].window));

		const char *lookups = mock_lookups(rig->mock);

		finish_turn(editor);
		assert_string_equal(mock_lookups(rig->mock), lookups);
		assert_int_equal(rig_stop(&rig->agentd, SIGTERM), 0);
	}
}

static void with_no_name_and_several_models_the_user_is_asked_to_choose(void **state)
{
	Rig *rig = *state;

	mock_list_models(rig->mock, quoted_json("[{'id': 'one'}, {'id': 'two'}]"));
	assert_string_equal(editor_prompt(editor_start(rig, CHAT), "Go"),
	                    "name a model, with --model or model.name; the server has one, two");
	assert_int_equal(mock_request_count(rig->mock), 0);
}

static void a_key_of_no_workspace_works_with_a_header_that_the_error_names(void **state)
{
	Rig *rig = *state;

	mock_imitate(rig->mock, IMITATE_UNTIED_KEY);
	assert_contains(editor_prompt(editor_start(rig, NULL), "Go"),
	                "set model.headers=anthropic-workspace-id: ID");
	rig_stop(&rig->agentd, SIGTERM);
	scratch_setenv(rig->scratch, "ANTHROPIC_CUSTOM_HEADERS",
	               "anthropic-workspace-id: w1\r\n\nX-Team: loses\n");
	finish_turn(editor_start(rig,
	                         WORDS("model.headers=x-team: a:b;Anthropic-Version: 2030-01-01")));
	assert_contains(
		mock_request(rig->mock, -1),
		"\r\nx-team: a:b\r\nAnthropic-Version: 2030-01-01\r\nanthropic-workspace-id: w1\r\n");
	assert_lacks(mock_request(rig->mock, -1), "loses");
	assert_lacks(mock_request(rig->mock, -1), "2023-06-01");
	assert_contains(mock_lookups(rig->mock), "anthropic-workspace-id: w1");
}

static void mistral_takes_a_prompt_after_an_interrupted_call(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	mock_imitate(rig->mock, IMITATE_MISTRAL);
	mock_reply(
		rig->mock,
		"{'calls': [{'name': 'bash', 'arguments': {'command': 'touch began; sleep 600'}}]}");
	editor_send_prompt(editor, "Go");
	assert_eventually(file_exists(rig->scratch, "began"));
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");
	finish_turn(editor);
	finish_turn(editor);
	assert_int_equal(mock_request_count(rig->mock), 4);
}

static void content_may_be_a_list_of_thoughts_and_words(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	queue_stream(
		rig,
		DELTA("{'content': [{'type': 'thinking', 'thinking': [{'type': 'text', 'text': 'Hm.'}]}, {'type': 'text', 'text': 'Do not '}]}")
			DELTA("{'content': 'delete it'}") STOP);
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	assert_string_equal(editor->said->str, "Do not delete it");
	finish_turn(editor);
	assert_contains(
		messages_sent(rig, -1),
		"'content':[{'type':'thinking','thinking':[{'type':'text','text':'Hm.'}]},{'type':'text','text':'Do not delete it'}]");
}

static void deepseek_gets_reasoning_back_even_where_there_was_none(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	mock_imitate(rig->mock, IMITATE_DEEPSEEK);
	queue_stream(rig, DELTA("{'reasoning_content': ''}") CALL_WITH_ID("a") STOP);
	finish_turn(editor);
	assert_int_equal(mock_request_count(rig->mock), 2);
	mock_reply(rig->mock, "{" ECHO "}");
	finish_turn(editor);
	assert_contains(messages_sent(rig, -1), "'reasoning_content':'So.'");
	assert_string_equal(editor->notices->str, "");
}

static void openrouter_gets_each_of_its_details_back_whole(void **state)
{
#define DETAIL(members) DELTA("{'reasoning_details': [{" members "}]}")
	Rig *rig = *state;

	queue_stream(
		rig,
		DETAIL("'type': 'reasoning.text', 'index': 0, 'text': 'We '") DETAIL(
			"'type': 'reasoning.text', 'index': 0, 'text': 'need', 'signature': null")
			DETAIL("'type': 'reasoning.text', 'index': 0, 'signature': 's'") DETAIL(
				"'type': 'reasoning.encrypted', 'index': 0, 'data': 'd'")
				DETAIL("'type': 'reasoning.text', 'index': 1, 'text': 'More'")
					CALL_WITH_ID("a") STOP);
	finish_turn(editor_start(rig, CHAT));
	assert_contains(
		messages_sent(rig, -1),
		"'reasoning_details':[{'type':'reasoning.text','index':0,'text':'We need','signature':'s'},"
		"{'type':'reasoning.encrypted','index':0,'data':'d'},{'type':'reasoning.text','index':1,'text':'More'}]");
}

static void kimi_gets_its_own_ids_back_and_claude_does_not(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	queue_stream(rig, CALL_WITH_ID("functions.task_list:0") STOP);
	finish_turn(editor);
	assert_true(g_pattern_match_simple(
		"*'id':'functions.task_list:0'*'tool_call_id':'functions.task_list:0'*",
		messages_sent(rig, -1)));
	rig_stop(&rig->agentd, SIGTERM);
	rig_start_agentd(rig, NULL);
	finish_turn(editor_resume(rig, editor->session));
	assert_lacks(messages_sent(rig, -1), "functions.");
}

static void a_full_context_starts_a_summary_though_the_status_is_200(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	mock_summarise_with(rig->mock, quoted_json("{'text': 'The gist.'}"));
	for (const char *const *body =
	             WORDS("data: {'error': {'message': 'Over the context length'}}\n\n",
	                   "{'error': 'Over the context length'}");
	     *body; body++) {
		queue_stream(rig, *body);
		finish_turn(editor);
		assert_contains(editor->notices->str, "Summarised");
		assert_lacks(editor->notices->str, "Trying again");
	}
}

static void an_empty_reply_is_never_a_silent_success(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, CHAT);

	queue_stream(rig, STOP);
	assert_contains(editor_prompt(editor, "Go"), "the model's reply was empty");
	mock_reply(rig->mock, "{" ECHO "}");
	queue_stream(rig, STOP);
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	assert_contains(editor->notices->str, "ended its turn without an answer");
}

static void a_spent_quota_is_not_retried(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, RESPONSES);

	mock_queue(
		rig->mock,
		json_pack("{s:i, s:s}", "status", 429, "stream",
	                  "{\"error\": {\"code\": \"insufficient_quota\", \"message\": \"Pay\"}}"));
	assert_contains(editor_prompt(editor, "Go"), "answered 429: Pay");
	queue_stream(rig,
	             "data: {'type': 'error', 'code': 'insufficient_quota', 'message': 'Pay'}\n\n");
	assert_contains(editor_prompt(editor, "Go"), ": Pay");
	assert_int_equal(mock_request_count(rig->mock), 2);
}

static void one_bad_image_is_left_out_and_the_others_stay(void **state)
{
#define IMAGE(data) "{'type': 'image', 'mimeType': 'image/gif', 'data': '" data "'}"
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_imitate(rig->mock, IMITATE_IMAGE_DECODER);
	for (const char *const *images = WORDS(
		     IMAGE("T0xE"), IMAGE("T05F") "," IMAGE(MOCK_BAD_IMAGE) "," IMAGE("VFdP"));
	     *images; images++) {
		mock_reply(rig->mock, "{'thinking': 'Hm.', 'text': 'Seen.'}");
		assert_string_equal(editor_call(editor, "session/prompt",
		                                quoted_json("{'prompt': [%s]}", *images)),
		                    "end_turn");
	}
	editor_leave(editor);
	finish_turn(editor_resume(rig, editor->session));
	assert_true(g_pattern_match_simple("*T0xE*Hm.*T05F*An image was left out*VFdP*Hm.*",
	                                   messages_sent(rig, -1)));
}

static void a_repair_that_does_not_help_loses_nothing(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	finish_turn(editor);
	for (int i = 0; i < 2; i++)
		mock_reply(rig->mock, "{'status': 400, 'error': 'This model does no thinking'}");
	assert_contains(editor_prompt(editor, "Go"), "does no thinking");
	finish_turn(editor);
	assert_contains(messages_sent(rig, -1), "'thinking':'So.'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(responses_gets_its_items_back_intact_also_after_a_resume),
		rig_test(responses_runs_no_call_of_a_reply_that_was_cut_off_or_failed),
		rig_test(responses_stops_asking_for_summaries_that_are_refused),
		rig_test(responses_goes_on_without_reasoning_that_is_refused),
		rig_test(responses_is_chosen_for_openais_own_hosts_which_get_no_claude),
		rig_test(the_server_gives_the_figures_and_a_setting_wins),
		rig_test(with_no_name_and_several_models_the_user_is_asked_to_choose),
		rig_test(a_key_of_no_workspace_works_with_a_header_that_the_error_names),
		rig_test(mistral_takes_a_prompt_after_an_interrupted_call),
		rig_test(content_may_be_a_list_of_thoughts_and_words),
		rig_test(deepseek_gets_reasoning_back_even_where_there_was_none),
		rig_test(openrouter_gets_each_of_its_details_back_whole),
		rig_test(kimi_gets_its_own_ids_back_and_claude_does_not),
		rig_test(a_full_context_starts_a_summary_though_the_status_is_200),
		rig_test(an_empty_reply_is_never_a_silent_success),
		rig_test(a_spent_quota_is_not_retried),
		rig_test(one_bad_image_is_left_out_and_the_others_stay),
		rig_test(a_repair_that_does_not_help_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
