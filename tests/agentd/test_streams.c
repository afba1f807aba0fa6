/* From a response's bytes to a reply, however the bytes are cut. */
#include "agentd/model/api.h"
#include "tests/support/mock_model.h"

enum {
	CUTTINGS = 20
};

/* Feeds the stream in random pieces; seed 0 feeds it byte by byte. */
static Reply *play(const struct dialect *dialect, const char *bytes, unsigned seed, GError **error)
{
	g_autoptr(Reply) reply = reply_new(NULL);
	struct stream stream = { dialect, reply };
	g_autoptr(Events) events = events_new(api_take_event, &stream);
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);

	for (size_t left = strlen(bytes), size; left > 0; left -= size, bytes += size) {
		size = 1 + g_rand_int(random) % MIN(left, 1 + 20 * seed);
		if (!events_feed(events, bytes, size, error))
			return NULL;
	}
	assert_true(dialect->conclude(reply));
	reply_finish(reply);
	return g_steal_pointer(&reply);
}

static void assert_json_equal(const json_t *actual, const json_t *expected)
{
	g_autofree char *a = json_dumps(actual, JSON_SORT_KEYS | JSON_ENCODE_ANY);
	g_autofree char *b = json_dumps(expected, JSON_SORT_KEYS | JSON_ENCODE_ANY);

	assert_string_equal(a ?: "(none)", b ?: "(none)");
}

static enum stop stop_named(const char *name)
{
	if (g_str_has_prefix(name, "tool_"))
		return STOP_CALLS;
	if (text_equal(name, "max_tokens") || text_equal(name, "length"))
		return STOP_CUT_OFF;
	return text_equal(name, "refusal") ? STOP_REFUSED : STOP_DONE;
}

static void compare_anthropic(const Reply *reply, json_t *expected)
{
	const json_t *usage = json_object_get(expected, "usage");
	json_t *block;
	size_t i;

	assert_int_equal(reply->stop, stop_named(json_get_text(expected, "stop_reason")));
	assert_int_equal(reply->usage.input, json_get_integer(usage, "input_tokens"));
	assert_int_equal(reply->usage.output, json_get_integer(usage, "output_tokens"));
	assert_int_equal(json_array_size(reply->content),
	                 json_array_size(json_object_get(expected, "content")));
	json_array_foreach (json_object_get(expected, "content"), i, block)
		if (reply->stop == STOP_CUT_OFF &&
		    block_is(block, "tool_use")) /* the SDK guesses */
			assert_non_null(
				json_object_get(json_array_get(reply->content, i), BLOCK_UNPARSED));
		else
			assert_json_equal(json_array_get(reply->content, i), block);
	if (reply->stop == STOP_REFUSED)
		assert_contains(reply->stop_detail, "due to policy. (cyber)");
}

static void compare_openai(const Reply *reply, json_t *expected)
{
	const json_t *choice = json_array_get(json_object_get(expected, "choices"), 0);
	const json_t *message = json_object_get(choice, "message");
	const json_t *usage = json_object_get(expected, "usage");
	g_autofree char *text = blocks_text(reply->content, "text");
	g_autofree char *reasoning = blocks_text(reply->content, "reasoning");
	size_t i, count = json_array_size(json_object_get(message, "tool_calls"));
	json_t *call;

	assert_int_equal(reply->stop, stop_named(json_get_text(choice, "finish_reason")));
	assert_int_equal(reply->usage.input, json_get_integer(usage, "prompt_tokens"));
	assert_int_equal(reply->usage.output, json_get_integer(usage, "completion_tokens"));
	assert_string_equal(text, json_get_text(message, "content") ?: "");
	assert_true(g_str_has_suffix(reasoning, json_get_text(message, "reasoning") ?: ""));
	assert_int_equal(json_array_size(reply->content), count + !!*text + !!*reasoning);
	json_array_foreach (json_object_get(message, "tool_calls"), i, call) {
		const json_t *function = json_object_get(call, "function");
		json_auto_t *use = json_pack(
			"{s:s, s:s, s:s, s:o}", "type", "tool_use", "id", json_get_text(call, "id"),
			"name", json_get_text(function, "name"), "input",
			json_loads(json_get_text(function, "arguments"), 0, NULL));

		assert_json_equal(json_array_get(reply->content, !!*text + !!*reasoning + i), use);
	}
}

static void play_recordings(const char *maker, const struct dialect *dialect,
                            void (*compare)(const Reply *reply, json_t *expected))
{
	const char *folder = until_teardown(reference_path(format("streams/%s", maker)));
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	int played = 0;

	for (const char *name; (name = g_dir_read_name(dir));) {
		if (!g_str_has_suffix(name, ".sse"))
			continue;

		json_auto_t *expected = json_load_file(
			format("%s/%.*s.expected.json", folder, (int)strcspn(name, "."), name), 0,
			NULL);
		const char *api_error =
			json_get_text(json_object_get(expected, "sdk_error"), "message");
		g_autofree char *bytes = NULL;

		assert_true(g_file_get_contents(format("%s/%s", folder, name), &bytes, NULL, NULL));
		for (unsigned seed = 0; seed < CUTTINGS; seed++, played++) {
			g_autoptr(GError) error = NULL;
			g_autoptr(Reply) reply = play(dialect, bytes, seed, &error);

			if (reply && !api_error)
				compare(reply, expected);
			else
				assert_contains(error ? error->message : "",
				                api_error ?: "no error");
		}
	}
	assert_true(played > 0);
}

static void recorded_anthropic_streams_give_the_expected_messages(void **state)
{
	play_recordings("anthropic", &anthropic_dialect, compare_anthropic);
}

static void recorded_openai_streams_give_the_expected_messages(void **state)
{
	play_recordings("openai", &chat_dialect, compare_openai);
}

#define CALLS(calls) "data: {'choices': [{'delta': {'tool_calls': [" calls "]}}]}\n\n"
#define STOP "data: {'choices': [{'delta': {}, 'finish_reason': 'stop'}], 'error': null}\n\n"

static const char *unquoted(const char *text)
{
	return until_teardown(g_strdelimit(g_strdup(text), "'", '"'));
}

static void the_ways_that_servers_number_calls_all_work(void **state)
{
	static const struct {
		const char *stream, *content;
	} cases[] = {
		/* One index for all, or none. */
		{ CALLS("{'index': 0, 'id': 'a', 'function': {'name': 'f', 'arguments': '{}'}}")
		          CALLS("{'id': 'b', 'function': {'name': 'g'}, 'extra_content': 1}") STOP,
		  "[{'type': 'tool_use', 'id': 'a', 'name': 'f', 'input': {}}, {'type': 'tool_use',"
		  " 'id': 'b', 'name': 'g', 'input': {}, 'agentd/extras': {'extra_content': 1}}]" },
		/* No ids, and arguments as an object. */
		{ CALLS("{'function': {'name': 'f', 'arguments': {'x': 1}}}, {'function': {'name': 'f'}}")
		          STOP,
		  "[{'type': 'tool_use', 'id': '', 'name': 'f', 'input': {'x': 1}},"
		  " {'type': 'tool_use', 'id': '', 'name': 'f', 'input': {}}]" },
		/* Interleaved, with the id and the name said again. */
		{ CALLS("{'index': 0, 'id': 'a', 'function': {'name': 'f', 'arguments': '{'}},"
		        "{'index': 1, 'id': 'b', 'function': {'name': 'g', 'arguments': '['}}")
		          CALLS("{'index': 0, 'id': 'a', 'function': {'name': 'f', 'arguments': '}'}},"
		                "{'index': 1, 'id': null, 'function': {'name': '', 'arguments': ']'}}")
		                  STOP,
		  "[{'type': 'tool_use', 'id': 'a', 'name': 'f', 'input': {}}, {'type': 'tool_use',"
		  " 'id': 'b', 'name': 'g', 'input': {}, 'agentd/unparsed': '[]'}]" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Reply) reply = play(&chat_dialect, unquoted(cases[i].stream), 1, NULL);
		json_auto_t *expected = quoted_json("%s", cases[i].content);

		assert_json_equal(reply->content, expected);
		assert_int_equal(reply->stop, STOP_CALLS);
	}
}

static void a_bare_error_line_fails_the_reply(void **state)
{
	g_autoptr(GError) error = NULL;

	assert_null(play(&chat_dialect,
	                 unquoted("error: {'code': 400, 'message': 'exceeds the context size'}\n"),
	                 1, &error));
	assert_true(g_error_matches(error, MODEL_ERROR, MODEL_TOO_LONG));
}

static bool note_event(void *seen, const char *name, const GString *data, GError **error)
{
	g_string_append_printf(seen, "<%s|%s>", name, data->str);
	return true;
}

static void events_are_the_same_wherever_the_bytes_are_cut(void **state)
{
	static const char bytes[] = "\ufeffevent: a\r\n: comment\r\ndata: 1\r\ndata:  2\r\n\r\n"
				    "event: lost\n\ndata:3\r\rid: 7\ndata:\n\ndata: unfinished\n";

	for (size_t cut = 0; cut < sizeof bytes; cut++) {
		g_autoptr(GString) seen = g_string_new(NULL);
		g_autoptr(Events) events = events_new(note_event, seen);

		assert_true(events_feed(events, bytes, cut, NULL));
		assert_true(events_feed(events, bytes + cut, strlen(bytes + cut), NULL));
		assert_string_equal(seen->str, "<a|1\n 2><|3><|>");
	}
}

static void an_endless_event_is_refused(void **state)
{
	g_autofree char *line = g_strnfill(EVENT_LIMIT + 1, 'x');
	g_autoptr(Events) events = events_new(note_event, NULL);
	g_autoptr(GError) error = NULL;

	assert_false(events_feed(events, line, EVENT_LIMIT + 1, &error));
	assert_contains(error->message, "an event of over 8 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(recorded_anthropic_streams_give_the_expected_messages),
		scratch_test(recorded_openai_streams_give_the_expected_messages),
		scratch_test(the_ways_that_servers_number_calls_all_work),
		scratch_test(a_bare_error_line_fails_the_reply),
		scratch_test(events_are_the_same_wherever_the_bytes_are_cut),
		scratch_test(an_endless_event_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
