/* OpenAI's Responses API, with nothing stored on its side.
 *
 * Pieces are only shown. A block is made from each finished item, and keeps it under BLOCK_ITEM, so
 * that the item goes back as it came. */
#include "agentd/model/api.h"
#include "common/text.h"

static json_t *translate_tools(const json_t *tools)
{
	json_t *out = json_array_size(tools) > 0 ? json_array() : NULL, *tool;
	size_t i;

	/* Strict is the default, and would make every argument required. */
	json_array_foreach (tools, i, tool)
		json_array_append_new(
			out, json_pack("{s:s, s:O, s:O*, s:O, s:b}", "type", "function", "name",
		                       json_object_get(tool, "name"), "description",
		                       json_object_get(tool, "description"), "parameters",
		                       json_object_get(tool, "inputSchema"), "strict", false));
	return out;
}

static json_t *begin_body(const Settings *settings, const struct profile *profile,
                          const struct request *request)
{
	json_t *reasoning =
		json_pack("{s:o*, s:s*}", "effort", json_from_text(settings->config->model.effort),
	                  "summary", profile->quirks & QUIRK_NO_SUMMARIES ? NULL : "auto");

	if (json_object_size(reasoning) == 0)
		g_clear_pointer(&reasoning, json_decref);
	return json_pack("{s:o, s:o*, s:o*, s:b, s:b, s:o*, s:s}", "model",
	                 json_from_text(profile->name), "max_output_tokens",
	                 profile->max_tokens ? json_integer(profile->max_tokens) : NULL,
	                 "reasoning", reasoning, "stream", true, "store", false, "tools",
	                 translate_tools(request->tools), "instructions", request->system);
}

static json_t *translate_call(const json_t *use)
{
	json_t *item = json_copy(json_object_get(use, BLOCK_ITEM))
	                       ?: json_pack("{s:s}", "type", "function_call");
	g_autoptr(GString) arguments = g_string_new(NULL);

	/* The history may have replaced these, and some servers cannot read broken arguments. */
	json_object_set(item, "call_id", json_object_get(use, "id"));
	json_object_set(item, "name", json_object_get(use, "name"));
	json_append(arguments, json_object_get(use, "input"));
	if (json_object_get(use, BLOCK_UNPARSED) ||
	    json_string_length(json_object_get(item, "arguments")) == 0)
		json_object_set_new(item, "arguments", json_string(arguments->str));
	return item;
}

static void translate_assistant(json_t *out, const json_t *content)
{
	json_t *block;
	size_t i;

	json_array_foreach (content, i, block)
		if (block_is(block, "tool_use"))
			json_array_append_new(out, translate_call(block));
		else if (json_object_get(block, BLOCK_ITEM))
			json_array_append(out, json_object_get(block, BLOCK_ITEM));
		else if (block_is(block, "text"))
			json_array_append_new(out, json_pack("{s:s, s:s, s:O}", "type", "message",
			                                     "role", "assistant", "content",
			                                     json_object_get(block, "text")));
}

static json_t *translate_parts(const json_t *blocks, bool *has_image)
{
	json_t *parts = json_array(), *block;
	size_t i;

	json_array_foreach (blocks, i, block)
		if (block_is(block, "text")) {
			json_array_append_new(parts,
			                      json_pack("{s:s, s:O}", "type", "input_text", "text",
			                                json_object_get(block, "text")));
		} else if (block_is(block, "image")) {
			json_array_append_new(parts, json_pack("{s:s, s:s, s:o}", "type",
			                                       "input_image", "detail", "auto",
			                                       "image_url", api_data_url(block)));
			*has_image = true;
		}
	return parts;
}

/* Not every server takes a list of parts, so text alone goes as a string. */
static json_t *translate_result(const json_t *result)
{
	const json_t *content = json_object_get(result, "content");
	bool has_image = false;
	json_auto_t *parts = translate_parts(content, &has_image);
	g_autofree char *text = blocks_text(content, "text");

	return json_pack("{s:s, s:O, s:o}", "type", "function_call_output", "call_id",
	                 json_object_get(result, "tool_use_id"), "output",
	                 has_image ? json_incref(parts) : json_string(text));
}

static void translate(json_t *out, const json_t *message, unsigned quirks G_GNUC_UNUSED)
{
	const json_t *content = json_object_get(message, "content");
	json_t *block;
	size_t i;

	if (text_equal(json_get_text(message, "role"), "assistant"))
		return translate_assistant(out, content);
	json_array_foreach (content, i, block)
		if (block_is(block, "tool_result"))
			json_array_append_new(out, translate_result(block));

	json_auto_t *parts = translate_parts(content, &(bool){ false });

	if (json_array_size(parts) > 0)
		json_array_append_new(out, json_pack("{s:s, s:s, s:O}", "type", "message", "role",
		                                     "user", "content", parts));
}

static bool on_words(Reply *reply, json_t *event, GError **error G_GNUC_UNUSED)
{
	reply->spoke = true;
	if (reply->audience)
		caller_chunk(reply->audience, "agent_message_chunk",
		             json_object_get(event, "delta"));
	return true;
}

static bool on_thought(Reply *reply, json_t *event, GError **error G_GNUC_UNUSED)
{
	json_auto_t *gap =
		json_get_integer(event, "summary_index") > 0 ? json_string("\n\n") : NULL;

	if (reply->audience)
		caller_chunk(reply->audience, "agent_thought_chunk",
		             json_object_get(event, "delta") ?: gap);
	return true;
}

static void append_parts(Reply *reply, GString *text, const json_t *parts, const char *gap)
{
	json_t *part;
	size_t i;

	json_array_foreach (parts, i, part) {
		const json_t *words =
			json_object_get(part, "text") ?: json_object_get(part, "refusal");

		g_string_append(text, text->len > 0 ? gap : "");
		g_string_append_len(text, json_string_value(words), json_string_length(words));
		if (block_is(part, "refusal"))
			reply->stop = STOP_REFUSED;
	}
}

/* Null for a kind of item that we never ask for. */
static json_t *block_for(json_t *item)
{
	if (block_is(item, "function_call"))
		return json_pack("{s:s, s:s, s:s, s:O}", "type", "tool_use", "id",
		                 json_get_text(item, "call_id") ?: "", "name",
		                 json_get_text(item, "name") ?: "", BLOCK_ITEM, item);
	if (block_is(item, "message") || block_is(item, "reasoning"))
		return json_pack("{s:s, s:O}", "type",
		                 block_is(item, "message") ? "text" : "reasoning", BLOCK_ITEM,
		                 item);
	return NULL;
}

static bool take_item(Reply *reply, json_t *item, GError **error)
{
	json_t *block = block_for(item);
	struct draft *draft = block ? reply_begin(reply, block, 0, error) : NULL;

	if (!draft)
		return !block;
	reply_extend(reply, draft, json_object_get(item, "arguments"));
	append_parts(reply, draft->pieces, json_object_get(item, "summary"), "\n\n");
	append_parts(reply, draft->pieces, json_object_get(item, "content"), "");
	if (block_is(item, "message") && !reply->spoke && reply->audience) {
		json_auto_t *words = json_from_bytes(draft->pieces->str, draft->pieces->len);

		caller_chunk(reply->audience, "agent_message_chunk", words);
	}
	return true;
}

/* Remarks and the answer may be two messages. */
static bool on_item_added(Reply *reply, json_t *event, GError **error G_GNUC_UNUSED)
{
	json_auto_t *gap = json_string("\n\n");

	if (block_is(json_object_get(event, "item"), "message") && reply->spoke && reply->audience)
		caller_chunk(reply->audience, "agent_message_chunk", gap);
	return true;
}

static bool on_item_done(Reply *reply, json_t *event, GError **error)
{
	return take_item(reply, json_object_get(event, "item"), error);
}

static const struct stop_name stop_names[] = {
	{ "completed", STOP_DONE },
	{ "max_output_tokens", STOP_CUT_OFF },
	{ "content_filter", STOP_REFUSED },
	{ 0 },
};

static bool on_end(Reply *reply, json_t *event, GError **error)
{
	const json_t *response = json_object_get(event, "response");
	const char *reason =
		json_get_text(json_object_get(response, "incomplete_details"), "reason");
	json_t *item;
	size_t i;

	/* Some servers give the items only here. */
	if (reply->drafts->len == 0)
		json_array_foreach (json_object_get(response, "output"), i, item)
			if (!take_item(reply, item, error))
				return false;
	reply->ended = true;
	reply_count(reply, json_object_get(response, "usage"));
	if (reply->stop != STOP_REFUSED)
		api_set_stop(reply, stop_names,
		             reason
		                     ?: block_is(event, "response.completed") ? "completed"
		                                                              : "incomplete");
	return true;
}

static const struct {
	const char *type;
	bool (*handle)(Reply *reply, json_t *event, GError **error);
} handlers[] = {
	{ "response.output_text.delta", on_words },
	{ "response.refusal.delta", on_words },
	{ "response.reasoning_summary_text.delta", on_thought },
	{ "response.reasoning_summary_part.added", on_thought },
	{ "response.reasoning_text.delta", on_thought },
	{ "response.output_item.added", on_item_added },
	{ "response.output_item.done", on_item_done },
	{ "response.completed", on_end },
	{ "response.incomplete", on_end },
};

static bool take_event(Reply *reply, json_t *event, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (block_is(event, handlers[i].type))
			return handlers[i].handle(reply, event, error);
	return true;
}

static bool conclude(Reply *reply)
{
	const json_t *details = json_object_get(reply->counters, "input_tokens_details");

	reply->usage = (struct usage){
		.input = reply_counter(reply->counters, "input_tokens"),
		.cached = reply_counter(details, "cached_tokens"),
		.output = reply_counter(reply->counters, "output_tokens"),
	};
	reply_notice_calls(reply);
	return reply->ended;
}

const struct dialect responses_dialect = {
	.path = "responses",
	.models_path = "models",
	.list_name = "input",
	.add_headers = api_add_bearer_key,
	.begin_body = begin_body,
	.translate = translate,
	.take_event = take_event,
	.conclude = conclude,
};
