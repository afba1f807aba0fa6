#include "tests/support/mock_rules.h"

#include "common/text.h"

enum {
	PIECE = 16 /* bytes in a delta */
};

static bool is(const json_t *object, const char *member, const char *value)
{
	return text_equal(json_get_text(object, member), value);
}

static bool has_shape(const json_t *value, GError **error, const char *format, ...)
{
	json_error_t problem;
	va_list names;

	va_start(names, format);
	int r = json_vunpack_ex((json_t *)value, &problem, JSON_VALIDATE_ONLY | JSON_STRICT, format,
	                        names);
	va_end(names);
	return r == 0 || failure(error, "%s", problem.text);
}

static bool is_name(const char *name, GError **error)
{
	return (name && *name && strlen(name) <= 64 &&
	        !name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-")]) ||
	       failure(error, "'%s' is no valid name or id", name);
}

/* Calls by id: true while one awaits its result. */
static bool open_call(json_t *calls, const char *id, const char *name, GError **error)
{
	if ((!g_str_has_prefix(id ?: "", "functions.") && !is_name(id, error)) ||
	    !is_name(name, error))
		return false;
	if (json_object_get(calls, id))
		return failure(error, "the id %s is not unique", id);
	return json_object_set(calls, id, json_true()) == 0;
}

static bool answer_call(json_t *calls, const char *id, GError **error)
{
	if (!json_is_true(json_object_get(calls, id ?: "")))
		return failure(error, "no call %s awaits a result", id);
	return json_object_set(calls, id, json_false()) == 0;
}

static bool all_answered(json_t *calls, GError **error)
{
	const char *id;
	json_t *open;

	json_object_foreach (calls, id, open)
		if (json_is_true(open))
			return failure(error, "the call %s has no result", id);
	return true;
}

static void digest(GChecksum *sum, const json_t *value)
{
	g_autoptr(GString) text = g_string_new(NULL);

	json_append(text, value);
	g_checksum_update(sum, (const unsigned char *)text->str, text->len);
}

static GChecksum *digest_preamble(const json_t *request)
{
	GChecksum *sum = g_checksum_new(G_CHECKSUM_MD5);

	digest(sum, json_object_get(request, "system"));
	digest(sum, json_object_get(request, "tools"));
	return sum;
}

static char *sign(const GChecksum *before, const json_t *thinking)
{
	g_autoptr(GChecksum) sum = g_checksum_copy(before);

	digest(sum, thinking);
	return g_strdup(g_checksum_get_string(sum));
}

static bool check_plain_block(const json_t *block, GError **error)
{
	if (is(block, "type", "image"))
		return has_shape(block, error, "{ss s{ss ss ss}}", "type", "source", "type",
		                 "media_type", "data");
	if (!has_shape(block, error, "{ss ss}", "type", "text"))
		return false;
	return !text_is_blank(json_get_text(block, "text") ?: "") ||
	       failure(error, "text blocks must not be blank");
}

static bool check_result(const json_t *block, json_t *calls, GError **error)
{
	json_t *inner;
	size_t i;

	if (!has_shape(block, error, "{ss ss so s?b}", "type", "tool_use_id", "content",
	               "is_error"))
		return false;
	if (json_array_size(json_object_get(block, "content")) == 0)
		return failure(error, "a result must have content");
	json_array_foreach (json_object_get(block, "content"), i, inner)
		if (!check_plain_block(inner, error))
			return false;
	return answer_call(calls, json_get_text(block, "tool_use_id"), error);
}

static bool check_user_block(const json_t *block, json_t *calls, GError **error)
{
	if (is(block, "type", "tool_result"))
		return check_result(block, calls, error);
	return all_answered(calls, error) && check_plain_block(block, error);
}

static bool check_assistant_block(const json_t *block, json_t *calls, const GChecksum *before,
                                  GError **error)
{
	if (is(block, "type", "tool_use"))
		return has_shape(block, error, "{ss ss ss s{*} s?o}", "type", "id", "name", "input",
		                 "caller") &&
		       is_name(json_get_text(block, "id"), error) &&
		       open_call(calls, json_get_text(block, "id"), json_get_text(block, "name"),
		                 error);
	if (!is(block, "type", "thinking"))
		return is(block, "type", "redacted_thinking") || check_plain_block(block, error);

	g_autofree char *signature = sign(before, json_object_get(block, "thinking"));

	return is(block, "signature", signature) ||
	       failure(error, "a thinking block is bound to a different conversation");
}

static bool check_message(const json_t *message, json_t *calls, const GChecksum *before,
                          GError **error)
{
	const json_t *content = json_object_get(message, "content");
	bool from_user = is(message, "role", "user");
	json_t *block = NULL;
	size_t i;

	if (json_array_size(content) == 0)
		return failure(error, "a message must have content");
	if (!from_user && !all_answered(calls, error))
		return false;
	if (is(json_array_get(content, json_array_size(content) - 1), "type", "thinking"))
		return failure(error, "the final block of a message cannot be a thought");
	json_array_foreach (content, i, block)
		if (!(from_user ? check_user_block(block, calls, error)
		                : check_assistant_block(block, calls, before, error)))
			return false;
	return true;
}

static bool check_anthropic(const json_t *request, GError **error)
{
	g_autoptr(GChecksum) sum = digest_preamble(request);
	json_auto_t *calls = json_object();
	json_t *item;
	size_t i;

	if (!has_shape(request, error, "{ss si sb so s?o s?o s?o s?o s?o}", "model", "max_tokens",
	               "stream", "messages", "system", "tools", "cache_control", "thinking",
	               "output_config"))
		return false;
	json_array_foreach (json_object_get(request, "tools"), i, item)
		if (!has_shape(item, error, "{ss s?s s{ss*}}", "name", "description",
		               "input_schema", "type") ||
		    !is_name(json_get_text(item, "name"), error))
			return false;
	if (!is(json_array_get(json_object_get(request, "messages"), 0), "role", "user"))
		return failure(error, "the first message must be the user's");
	json_array_foreach (json_object_get(request, "messages"), i, item) {
		if (!check_message(item, calls, sum, error))
			return failure_within(error, "messages.%zu", i);
		digest(sum, item);
	}
	return all_answered(calls, error);
}

static void send_event(GString *out, json_t *taken)
{
	json_auto_t *event = taken;

	if (json_get_text(event, "type"))
		g_string_append_printf(out, "event: %s\n", json_get_text(event, "type"));
	json_append(g_string_append(out, "data: "), event);
	g_string_append(out, "\n\n");
}

/* The next piece of `*text`, or null at its end. */
static json_t *next_piece(const char **text)
{
	size_t length = text_cut(*text, strnlen(*text, 2 * PIECE), PIECE);

	*text += length;
	return length > 0 ? json_stringn(*text - length, length) : NULL;
}

static char *arguments_of(const json_t *call)
{
	GString *text = g_string_new(json_get_text(call, "arguments"));

	if (json_is_object(json_object_get(call, "arguments")))
		json_append(text, json_object_get(call, "arguments"));
	return g_string_free(text, false);
}

static json_t *id_of(const json_t *call, size_t serial, size_t position)
{
	return json_incref(json_object_get(call, "id"))
	               ?: json_sprintf("call_%zu_%zu", serial, position);
}

static void send_delta(GString *out, int index, const char *type, const char *member, json_t *value)
{
	send_event(out, json_pack("{ss si s{ss so}}", "type", "content_block_delta", "index", index,
	                          "delta", "type", type, member, value));
}

static void send_block(GString *out, int index, json_t *start, const char *type, const char *member,
                       const char *text)
{
	send_event(out, json_pack("{ss si so}", "type", "content_block_start", "index", index,
	                          "content_block", start));
	for (json_t *piece; (piece = next_piece(&text));)
		send_delta(out, index, type, member, piece);
}

static void end_block(GString *out, int *index)
{
	send_event(out, json_pack("{ss si}", "type", "content_block_stop", "index", (*index)++));
}

static void send_thinking(GString *out, int *index, const json_t *request, const json_t *thinking)
{
	g_autoptr(GChecksum) sum = digest_preamble(request);
	json_t *message;
	size_t i;

	json_array_foreach (json_object_get(request, "messages"), i, message)
		digest(sum, message);

	g_autofree char *signature = sign(sum, thinking);

	send_block(out, *index,
	           json_pack("{ss ss ss}", "type", "thinking", "thinking", "", "signature", ""),
	           "thinking_delta", "thinking", json_as_text(thinking));
	send_delta(out, *index, "signature_delta", "signature", json_string(signature));
	end_block(out, index);
}

static void stream_anthropic(GString *out, const json_t *request, const json_t *reply,
                             size_t serial)
{
	json_int_t cached = json_get_integer(reply, "cached");
	const char *natural_stop = json_object_get(reply, "calls") ? "tool_use" : "end_turn";
	int index = 0;
	json_t *call;
	size_t i;

	send_event(out, json_pack("{ss s{ss s[] s{sI sI si}}}", "type", "message_start", "message",
	                          "role", "assistant", "content", "usage", "input_tokens",
	                          json_get_integer(reply, "input") - cached,
	                          "cache_read_input_tokens", cached, "output_tokens", 1));
	send_event(out, json_pack("{ss}", "type", "ping"));
	if (json_object_get(reply, "thinking"))
		send_thinking(out, &index, request, json_object_get(reply, "thinking"));
	if (json_object_get(reply, "text")) {
		send_block(out, index, json_pack("{ss ss}", "type", "text", "text", ""),
		           "text_delta", "text", json_get_text(reply, "text"));
		end_block(out, &index);
	}
	json_array_foreach (json_object_get(reply, "calls"), i, call) {
		g_autofree char *arguments = arguments_of(call);

		send_block(out, index,
		           json_pack("{ss so sO s{}}", "type", "tool_use", "id",
		                     id_of(call, serial, i), "name", json_object_get(call, "name"),
		                     "input"),
		           "input_json_delta", "partial_json", arguments);
		end_block(out, &index);
	}
	send_event(out, json_pack("{ss s{ss} s{si}}", "type", "message_delta", "delta",
	                          "stop_reason", json_get_text(reply, "stop") ?: natural_stop,
	                          "usage", "output_tokens", 10));
	send_event(out, json_pack("{ss}", "type", "message_stop"));
}

const struct mock_dialect mock_anthropic = { "POST /v1/messages ", true, check_anthropic,
	                                     stream_anthropic };

static bool check_openai_call(const json_t *call, json_t *calls, GError **error)
{
	const json_t *function = json_object_get(call, "function");
	json_auto_t *arguments =
		json_loads(json_get_text(function, "arguments") ?: "", JSON_ALLOW_NUL, NULL);

	return has_shape(call, error, "{ss ss s{ss ss} s?o}", "id", "type", "function", "name",
	                 "arguments", "extra_content") &&
	       (json_is_object(arguments) || failure(error, "arguments must hold an object")) &&
	       open_call(calls, json_get_text(call, "id"), json_get_text(function, "name"), error);
}

static bool check_openai_message(const json_t *message, json_t *calls, GError **error)
{
	json_t *call;
	size_t i;

	if (is(message, "role", "tool"))
		return has_shape(message, error, "{ss ss ss}", "role", "tool_call_id", "content") &&
		       answer_call(calls, json_get_text(message, "tool_call_id"), error);
	if (!all_answered(calls, error) ||
	    !has_shape(message, error, "{ss so s?[o*] s?o s?s s?s}", "role", "content",
	               "tool_calls", "reasoning_details", "reasoning", "reasoning_content"))
		return false;
	json_array_foreach (json_object_get(message, "tool_calls"), i, call)
		if (!check_openai_call(call, calls, error))
			return false;
	return true;
}

static bool check_openai(const json_t *request, GError **error)
{
	json_auto_t *calls = json_object();
	json_t *item;
	size_t i;

	if (!has_shape(request, error, "{ss sb so s?o s?i s?i s?o s?s}", "model", "stream",
	               "messages", "tools", "max_tokens", "max_completion_tokens", "stream_options",
	               "reasoning_effort"))
		return false;
	if (g_str_has_prefix(json_get_text(request, "model"), "claude"))
		return failure(error, "that model is another maker's");
	json_array_foreach (json_object_get(request, "tools"), i, item)
		if (!has_shape(item, error, "{ss s{ss s?s s{*}}}", "type", "function", "name",
		               "description", "parameters"))
			return false;
	json_array_foreach (json_object_get(request, "messages"), i, item)
		if (!check_openai_message(item, calls, error))
			return failure_within(error, "messages.%zu", i);
	return all_answered(calls, error);
}

static void send_chunk(GString *out, json_t *delta, const char *finish)
{
	send_event(out, json_pack("{s[{si so ss?}]}", "choices", "index", 0, "delta", delta,
	                          "finish_reason", finish));
}

static void send_prose(GString *out, const char *member, const char *text)
{
	for (json_t *piece; text && (piece = next_piece(&text));)
		send_chunk(out, json_pack("{so}", member, piece), NULL);
}

static void stream_openai(GString *out, const json_t *request, const json_t *reply, size_t serial)
{
	const char *natural_stop = json_object_get(reply, "calls") ? "tool_calls" : "stop";
	json_t *call;
	size_t i;

	send_prose(out, "reasoning_content", json_get_text(reply, "thinking"));
	send_prose(out, "content", json_get_text(reply, "text"));
	json_array_foreach (json_object_get(reply, "calls"), i, call) {
		g_autofree char *arguments = arguments_of(call);
		const char *rest = arguments;

		send_chunk(out,
		           json_pack("{s[{si so ss s{sO}}]}", "tool_calls", "index", (int)i, "id",
		                     id_of(call, serial, i), "type", "function", "function", "name",
		                     json_object_get(call, "name")),
		           NULL);
		for (json_t *piece; (piece = next_piece(&rest));)
			send_chunk(out,
			           json_pack("{s[{si s{so}}]}", "tool_calls", "index", (int)i,
			                     "function", "arguments", piece),
			           NULL);
	}
	send_chunk(out, json_object(), json_get_text(reply, "stop") ?: natural_stop);
	send_event(out, json_pack("{s[] s{sI si s{sI}}}", "choices", "usage", "prompt_tokens",
	                          json_get_integer(reply, "input"), "completion_tokens", 10,
	                          "prompt_tokens_details", "cached_tokens",
	                          json_get_integer(reply, "cached")));
	g_string_append(out, "data: [DONE]\n\n");
}

const struct mock_dialect mock_openai = { "POST /v1/chat/completions ", false, check_openai,
	                                  stream_openai };

/* An item's id ends in a digest of the rest, so that any change shows. */
static char *seal_of(const json_t *item)
{
	json_auto_t *rest = json_copy((json_t *)item);

	json_object_del(rest, "id");

	g_autofree char *text = json_dumps(rest, JSON_SORT_KEYS);

	return g_compute_checksum_for_string(G_CHECKSUM_MD5, text, -1);
}

static bool check_parts(const json_t *parts, GError **error)
{
	json_t *part;
	size_t i;

	json_array_foreach (parts, i, part)
		if (!(is(part, "type", "input_text")
		              ? has_shape(part, error, "{ss ss}", "type", "text")
		              : has_shape(part, error, "{ss ss ss}", "type", "detail",
		                          "image_url")))
			return false;
	return true;
}

static bool check_item(const json_t *item, const json_t *before, json_t *calls, GError **error)
{
	const char *id = json_get_text(item, "id");
	g_autofree char *seal = seal_of(item);
	bool was_mended =
		is(item, "arguments", "{}") || strlen(json_get_text(item, "call_id") ?: "") == 9;

	if (id && !g_str_has_suffix(id, seal) && !was_mended)
		return failure(error, "the item %s was altered", id);
	if (id && g_str_has_prefix(id, "reasoned_") && !is(before, "type", "reasoning"))
		return failure(error, "%s was provided without its required 'reasoning' item", id);
	if (is(before, "type", "reasoning") && !id)
		return failure(error,
		               "'reasoning' was provided without its required following item");
	if (is(item, "type", "reasoning"))
		return has_shape(item, error, "{ss ss so ss}", "type", "id", "summary",
		                 "encrypted_content");
	if (is(item, "type", "function_call"))
		return has_shape(item, error, "{ss ss ss ss s?s s?s}", "type", "call_id", "name",
		                 "arguments", "id", "status") &&
		       open_call(calls, json_get_text(item, "call_id"), json_get_text(item, "name"),
		                 error);
	if (is(item, "type", "function_call_output"))
		return has_shape(item, error, "{ss ss so}", "type", "call_id", "output") &&
		       check_parts(json_object_get(item, "output"), error) &&
		       answer_call(calls, json_get_text(item, "call_id"), error);
	return id || (has_shape(item, error, "{ss ss so}", "type", "role", "content") &&
	              check_parts(json_object_get(item, "content"), error));
}

static bool check_responses(const json_t *request, GError **error)
{
	json_auto_t *calls = json_object();
	json_t *item, *before = NULL;
	size_t i;

	if (!has_shape(request, error, "{ss sb sb ss so s?o s?i s?{s?s s?s}}", "model", "stream",
	               "store", "instructions", "input", "tools", "max_output_tokens", "reasoning",
	               "effort", "summary"))
		return false;
	if (!json_is_false(json_object_get(request, "store")))
		return failure(error, "nothing may be stored");
	json_array_foreach (json_object_get(request, "tools"), i, item)
		if (!has_shape(item, error, "{ss ss s?s s{*} sb}", "type", "name", "description",
		               "parameters", "strict") ||
		    (json_is_true(json_object_get(item, "strict")) &&
		     !failure(error, "the schema is not strict")))
			return false;
	json_array_foreach (json_object_get(request, "input"), i, item) {
		if (!check_item(item, before, calls, error))
			return failure_within(error, "input[%zu]", i);
		before = item;
	}
	return all_answered(calls, error);
}

/* Takes `item`. The copy that comes first is incomplete, as OpenAI's is. */
static void send_item(GString *out, json_t *item, bool *reasoned, const char *delta,
                      const char *text)
{
	g_autofree char *seal = seal_of(item);

	json_object_set_new(item, "id",
	                    json_sprintf("%s_%s", *reasoned ? "reasoned" : "item", seal));
	*reasoned = is(item, "type", "reasoning");
	send_event(out, json_pack("{ss s{sO}}", "type", "response.output_item.added", "item",
	                          "type", json_object_get(item, "type")));
	for (json_t *piece; (piece = next_piece(&text));)
		send_event(out, json_pack("{ss++ so}", "type", "response.", delta, ".delta",
		                          "delta", piece));
	send_event(out, json_pack("{ss so}", "type", "response.output_item.done", "item", item));
}

static void stream_responses(GString *out, const json_t *request, const json_t *reply,
                             size_t serial)
{
	const char *thinking = json_get_text(reply, "thinking"),
		   *text = json_get_text(reply, "text");
	const char *stop = json_get_text(reply, "stop");
	bool reasoned = false;
	json_t *call;
	size_t i;

	send_event(out, json_pack("{ss s{sn}}", "type", "response.created", "response", "error"));
	if (thinking)
		send_item(out,
		          json_pack("{ss s[{ss ss}] so}", "type", "reasoning", "summary", "type",
		                    "summary_text", "text", thinking, "encrypted_content",
		                    json_sprintf("secret%zu", serial)),
		          &reasoned, "reasoning_summary_text", thinking);
	if (text)
		send_item(out,
		          json_pack("{ss ss ss ss s[{ss ss s[]}]}", "type", "message", "role",
		                    "assistant", "status", "completed", "phase",
		                    json_object_get(reply, "calls") ? "commentary" : "final_answer",
		                    "content", "type", "output_text", "text", text, "annotations"),
		          &reasoned, "output_text", text);
	json_array_foreach (json_object_get(reply, "calls"), i, call) {
		g_autofree char *arguments = arguments_of(call);

		send_item(out,
		          json_pack("{ss ss so sO ss}", "type", "function_call", "status",
		                    "completed", "call_id", id_of(call, serial, i), "name",
		                    json_object_get(call, "name"), "arguments", arguments),
		          &reasoned, "function_call_arguments", arguments);
	}
	send_event(out, json_pack("{ss s{sn s{ss*} s{sI si s{sI}}}}", "type",
	                          stop ? "response.incomplete" : "response.completed", "response",
	                          "error", "incomplete_details", "reason", stop, "usage",
	                          "input_tokens", json_get_integer(reply, "input"), "output_tokens",
	                          10, "input_tokens_details", "cached_tokens",
	                          json_get_integer(reply, "cached")));
}

const struct mock_dialect mock_responses = { "POST /v1/responses ", false, check_responses,
	                                     stream_responses };

bool mock_check_imitation(enum imitation imitation, const char *request, const json_t *body,
                          GError **error)
{
	json_t *message, *before = NULL;
	size_t i;

	if (imitation == IMITATE_UNVERIFIED &&
	    json_object_get(json_object_get(body, "reasoning"), "summary"))
		return failure(
			error,
			"Your organization must be verified to generate reasoning summaries.");
	if (imitation == IMITATE_UNTIED_KEY && !strstr(request, "\r\nanthropic-workspace-id: "))
		return failure(error, "This key requires the anthropic-workspace-id header.");
	if (imitation == IMITATE_IMAGE_DECODER && strstr(request, MOCK_BAD_IMAGE))
		return failure(error, "Could not process image");
	json_array_foreach (json_object_get(body, "messages"), i, message) {
		if (imitation == IMITATE_MISTRAL && is(message, "role", "user") &&
		    is(before, "role", "tool"))
			return failure(error, "Unexpected role 'user' after role 'tool'");
		if (imitation == IMITATE_DEEPSEEK && is(message, "role", "assistant") &&
		    json_string_length(json_object_get(message, "reasoning_content")) == 0)
			return failure(
				error,
				"The `reasoning_content` in the thinking mode must be passed back to the API.");
		before = message;
	}
	return true;
}
