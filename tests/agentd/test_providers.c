/* Keys, addresses, errors and retries, and what each provider sends. */
#include <signal.h>

#include "tests/support/acp_client.h"

#define AT_ONCE "'header': 'retry-after-ms: 1'"

static void put_image(Rig *rig)
{
	static const char png[] =
		"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDw"
		"AChwGA60e6kgAAAABJRU5ErkJggg==";
	size_t length;
	g_autofree unsigned char *bytes = g_base64_decode(png, &length);

	put_bytes(rig->scratch, "dot.png", (const char *)bytes, length);
	mock_reply(rig->mock, "{'calls': [{'name': 'read_file', 'arguments': {'path': 'dot.png'}},"
	                      " {'name': 'bash', 'arguments': {'command': 'echo after'}}]}");
}

static void a_missing_key_is_an_error_on_a_new_session(void **state)
{
	Rig *rig = *state;

	scratch_setenv(rig->scratch, "ANTHROPIC_API_KEY", "");
	rig_start_agentd(rig, NULL);
	assert_contains(editor_new_session(editor_connect(rig), rig->scratch->workspace),
	                "there is no API key: set ANTHROPIC_API_KEY");
}

static void a_service_without_a_key_names_the_file_to_put_it_in(void **state)
{
	Rig *rig = *state;

	put_file(rig->scratch, "../credentials/api-key", "\n");
	scratch_setenv(rig->scratch, "CREDENTIALS_DIRECTORY",
	               scratch_path(rig->scratch, "../credentials"));
	scratch_setenv(rig->scratch, "ANTHROPIC_API_KEY", "");
	rig_start_agentd(rig, NULL);
	assert_contains(editor_new_session(editor_connect(rig), rig->scratch->workspace),
	                "there is no API key: put it in /etc/agentd/api-key");
}

static void a_rejected_key_is_named_by_its_source_and_never_quoted(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'status': 401, 'error': 'No such key: " MOCK_KEY "',"
	                      " 'header': 'request-id: req_7'}");
	assert_string_equal(
		editor_prompt(editor, "Go"),
		"the API key from ANTHROPIC_API_KEY was rejected: No such key: [the key] "
		"(request req_7)");
	assert_int_equal(mock_request_count(rig->mock), 1);
}

static void a_server_that_wants_a_key_when_there_is_none_says_where_to_put_it(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, WORDS("model.provider=openai"));

	mock_reply(rig->mock, "{'status': 401, 'error': 'Who?'}");
	assert_contains(editor_prompt(editor, "Go"), "wants an API key; see model.key_file: Who?");
}

static void a_credential_comes_before_a_key_file_and_that_before_the_environment(void **state)
{
	Rig *rig = *state;
	const char *setting = format("model.key_file=%s", scratch_path(rig->scratch, "../key"));

	put_file(rig->scratch, "../key", "from-the-file\n");
	assert_contains(editor_prompt(editor_start(rig, WORDS(setting)), "Go"),
	                "/key was rejected");
	assert_contains(mock_request(rig->mock, -1), "x-api-key: from-the-file\r\n");
	rig_stop(&rig->agentd, SIGTERM);

	put_file(rig->scratch, "../credentials/api-key", MOCK_KEY "\n");
	scratch_setenv(rig->scratch, "CREDENTIALS_DIRECTORY",
	               scratch_path(rig->scratch, "../credentials"));
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor_start(rig, WORDS(setting)), "Go"), "end_turn");
}

static void a_key_that_would_break_its_header_is_refused(void **state)
{
	Rig *rig = *state;

	scratch_setenv(rig->scratch, "ANTHROPIC_API_KEY", "key\nand a second line");
	rig_start_agentd(rig, NULL);
	assert_contains(editor_new_session(editor_connect(rig), rig->scratch->workspace),
	                "ANTHROPIC_API_KEY must hold the API key alone");
}

static void options_reach_the_request(void **state)
{
	Rig *rig = *state;
	const char *url =
		format("model.base_url=http://localhost%s/", strrchr(mock_url(rig->mock), ':'));
	Editor *editor =
		editor_start(rig, WORDS("anthropic.version=2026-10-21", "model.effort=low",
	                                "anthropic.thinking=adaptive", "model.name=m", url));

	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	for (const char *const *part = WORDS("Host: localhost:", "anthropic-version: 2026-10-21",
	                                     "Authorization: Bearer", "\"model\":\"m\"",
	                                     "\"effort\":\"low\"", "\"type\":\"adaptive\"");
	     *part; part++)
		assert_contains(mock_request(rig->mock, 0), *part);
	assert_lacks(mock_request(rig->mock, 0), "x-api-key");
}

static void an_unreachable_model_is_one_clear_message(void **state)
{
	Rig *rig = *state;
	MockModel *gone = mock_model_start(rig->scratch);
	const char *url = format("%s", mock_url(gone));

	mock_model_free(gone);
	assert_contains(editor_prompt(editor_start(rig, WORDS("model.retries=0")), "Go"),
	                format("cannot reach the model at %s/v1/messages: ", url));
}

static void transient_failures_are_retried_with_a_notice(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'status': 529, 'error': 'Overloaded', " AT_ONCE "}");
	mock_reply(rig->mock, "{'cut': -5, " AT_ONCE ", 'calls': [{'name': 'bash', 'arguments':"
	                      " {'command': 'touch ran'}}]}");
	mock_reply(rig->mock, "{'stream': 'event: error\\ndata: {\\'error\\': {\\'message\\':"
	                      " \\'Busy\\'}}\\n\\n', " AT_ONCE "}");
	mock_reply(rig->mock, "{'stream': ': nothing\\n\\n', " AT_ONCE "}");
	mock_reply(rig->mock, "{'text': 'At last'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	for (const char *const *part =
	             WORDS("answered 529: Overloaded", "lost the connection",
	                   "broke off its reply: Busy", "(4 of 6): the model's reply ended early");
	     *part; part++)
		assert_contains(editor->notices->str, *part);
	assert_false(file_exists(rig->scratch, "ran"));
}

static void retries_have_an_end_and_lasting_failures_get_none(void **state)
{
	static const struct {
		const char *reply;
		size_t requests;
	} cases[] = {
		{ "{'status': 500, 'error': 'Why', " AT_ONCE "}", 3 },
		{ "{'status': 404, 'error': 'Why'}", 1 },
		{ "{'status': 307, 'error': 'Why', 'header': 'location: /elsewhere'}", 1 },
		{ "{'status': 500, 'error': 'Why', 'header': 'x-should-retry: false'}", 1 },
		{ "{'status': 429, 'error': 'Why', 'header': 'retry-after: 86400'}", 1 },
	};
	Rig *rig = *state;
	Editor *editor = editor_start(rig, WORDS("model.retries=2"));

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		size_t before = mock_request_count(rig->mock);

		mock_forget(rig->mock);
		for (int copies = 0; copies < 4; copies++)
			mock_reply(rig->mock, "%s", cases[i].reply);
		assert_contains(editor_prompt(editor, "Go"), ": Why");
		assert_int_equal(mock_request_count(rig->mock) - before, cases[i].requests);
	}
}

static void an_image_reaches_the_model_until_the_api_rejects_it(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	put_image(rig);
	mock_reply(rig->mock, "{'status': 400, 'error': 'Could not process image'}");
	mock_reply(rig->mock, "{'text': 'I cannot see it.'}");
	assert_string_equal(editor_prompt(editor, "Look"), "end_turn");
	assert_contains(messages_sent(rig, -2), "'media_type':'image/png','data':'iVBOR");
	assert_lacks(messages_sent(rig, -1), "iVBOR");
	assert_contains(editor->notices->str, "Going on without an image: ");
}

static void openai_needs_no_key_locally_and_gets_its_reasoning_and_images_back(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, WORDS("model.provider=openai"));

	mock_reply(rig->mock,
	           "{'thinking': 'Let me see.', 'stop': 'stop', 'calls': [{'name': 'bash',"
	           " 'arguments': {'command': 'echo first'}}]}");
	put_image(rig);
	mock_reply(rig->mock, "{'text': 'A dot.'}");
	assert_string_equal(editor_prompt(editor, "Look"), "end_turn");
	assert_string_equal(editor->said->str, "A dot.");
	assert_lacks(mock_request(rig->mock, 0), "Authorization");
	assert_lacks(mock_request(rig->mock, 0), "max_tokens");
	assert_contains(messages_sent(rig, -1), "'reasoning_content':'Let me see.'");
	assert_contains(messages_sent(rig, -1), "'tool_call_id':'call_1_0','content':'first");
	assert_contains(messages_sent(rig, -1), "'url':'data:image/png;base64,iVBOR");
}

static void a_conversation_can_change_provider(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	for (const char *const *next = WORDS("chat", "responses", "anthropic", "responses", "chat",
	                                     "anthropic", "chat");
	     *next; next++) {
		mock_reply(rig->mock,
		           "{'thinking': 'Hm.', 'calls': [{'name': 'bash', 'arguments': '{'}]}");
		mock_reply(rig->mock, "{'thinking': 'So.', 'text': 'Done.'}");
		assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
		assert_int_equal(rig_stop(&rig->agentd, SIGTERM), 0);
		rig_start_agentd(rig, text_equal(*next, "anthropic")
		                              ? NULL
		                              : WORDS("model.provider=openai",
		                                      format("openai.api=%s", *next)));
		editor = editor_resume(rig, editor->session);
	}
}

static void a_script_plays_its_lines_and_then_says_that_it_has_ended(void **state)
{
	Rig *rig = *state;

	put_file(
		rig->scratch, "../script",
		"{\"calls\": [{\"name\": \"bash\", \"arguments\": {\"command\": \"touch ran\"}}]}\n"
		"\n{\"text\": \"Done.\"}\n");

	Editor *editor =
		editor_start(rig, WORDS("model.provider=script", "model.script=../script"));

	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	assert_string_equal(editor->said->str, "Done.");
	assert_true(file_exists(rig->scratch, "ran"));
	assert_string_equal(editor_prompt(editor, "More"), "the script has no more replies");
}

static void check_names_what_is_wrong_with_the_configuration(void **state)
{
	static const struct {
		const char *first, *second, *message;
	} cases[] = {
		{ "model.provider=script", "model.name=m", "needs a file in model.script" },
		{ "model.provider=script", "model.script=typo", "typo:2: " },
		{ "model.provider=script", "model.script=nameless", "a call has \"name\"" },
		{ "model.provider=script", "model.script=nul", "nul:1: \"text\" holds a NUL" },
		{ "model.provider=openai", "model.base_url=localhost:1", "begins with http://" },
		{ "model.name=m", "model.headers=a b: c", "header 1 must be NAME: VALUE" },
		{ "model.name=m", "model.headers=a: b\r\nc: d", "header 1 must be NAME: VALUE" },
		{ "model.max_tokens=8000", "model.context_tokens=4096",
		  "less than model.context_tokens" },
		{ "model.name=m", "agent.max_steps=0", "agent.max_steps must be 1 or more" },
	};
	Scratch *scratch = ((Rig *)*state)->scratch;

	put_file(scratch, "typo", "{\"text\": \"a\"}\n{\"txet\": \"b\"}\n");
	put_file(scratch, "nul", "{\"text\": \"a\\u0000\"}\n");
	put_file(scratch, "nameless", "{\"calls\": [{}]}\n");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct run run = run_program(scratch, WORDS(PROGRAM("agentd"), "--check", "-o",
		                                            cases[i].first, "-o", cases[i].second));

		assert_int_equal(run.status, EXIT_USAGE);
		assert_contains(run.err, cases[i].message);
	}
	assert_int_equal(run_program(scratch, WORDS(PROGRAM("agentd"), "--check")).status, 0);
}

static void no_part_of_the_key_is_quoted_where_a_long_error_is_cut(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, WORDS("model.retries=0"));

	mock_reply(rig->mock, "{'status': 403, 'error': '%0590d" MOCK_KEY "'}", 0);
	assert_contains(editor_prompt(editor, "Go"), "0[the key]");
	mock_reply(rig->mock, "{'stream': 'error: %0590d" MOCK_KEY "\\n'}", 0);
	assert_contains(editor_prompt(editor, "Go"), "0[the key]");
}

static void a_gateways_error_page_is_retried_whatever_words_it_holds(void **state)
{
	Rig *rig = *state;

	mock_reply(rig->mock,
	           "{'status': 500, 'stream': '<body style=background-image:none>', " AT_ONCE "}");
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor_start(rig, NULL), "Go"), "end_turn");
}

static void a_replay_has_the_images_of_prompts_and_results(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	put_image(rig);
	mock_reply(rig->mock, "{'text': 'Two dots.'}");
	assert_string_equal(
		editor_call(
			editor, "session/prompt",
			quoted_json(
				"{'prompt': [{'type': 'image', 'mimeType': 'image/gif', 'data': 'R0lG'}]}")),
		"end_turn");
	assert_string_equal(editor_call(editor, "session/load", NULL), "ok");
	assert_contains(
		spelled(editor->updates),
		"'user_message_chunk','content':{'type':'image','mimeType':'image/gif','data':'R0lG'}");
	assert_contains(spelled(editor->updates), "'mimeType':'image/png','data':'iVBOR");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_missing_key_is_an_error_on_a_new_session),
		rig_test(a_service_without_a_key_names_the_file_to_put_it_in),
		rig_test(a_rejected_key_is_named_by_its_source_and_never_quoted),
		rig_test(a_server_that_wants_a_key_when_there_is_none_says_where_to_put_it),
		rig_test(a_credential_comes_before_a_key_file_and_that_before_the_environment),
		rig_test(a_key_that_would_break_its_header_is_refused),
		rig_test(options_reach_the_request),
		rig_test(an_unreachable_model_is_one_clear_message),
		rig_test(transient_failures_are_retried_with_a_notice),
		rig_test(retries_have_an_end_and_lasting_failures_get_none),
		rig_test(an_image_reaches_the_model_until_the_api_rejects_it),
		rig_test(openai_needs_no_key_locally_and_gets_its_reasoning_and_images_back),
		rig_test(a_conversation_can_change_provider),
		rig_test(a_script_plays_its_lines_and_then_says_that_it_has_ended),
		rig_test(check_names_what_is_wrong_with_the_configuration),
		rig_test(no_part_of_the_key_is_quoted_where_a_long_error_is_cut),
		rig_test(a_gateways_error_page_is_retried_whatever_words_it_holds),
		rig_test(a_replay_has_the_images_of_prompts_and_results),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
