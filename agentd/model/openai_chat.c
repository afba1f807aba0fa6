/* OpenAI's chat completions, and the many servers that imitate them. Those differ in small ways,
 * so null, absent and empty mean the same here, but for reasoning_content.
 *
 * Reasoning becomes a block {type: "reasoning", text, member}, where `member` is the name that it
 * came under, and goes back under. */
#include "agentd/model/api.h"
#include "common/text.h"

/* Draft indexes that no call has. */
enum {
	INDEX_TEXT = -1,
	INDEX_REASONING = -2,
};

static json_t *translate_tools(const json_t *tools)
{
	json_t *out = json_array_size(tools) > 0 ? json_array() : NULL, *tool;
	size_t i;

	json_array_foreach (tools, i, tool)
		json_array_append_new(
			out, json_pack("{s:s, s:{s:O, s:O*, s:O}}", "type", "function", "function",
		                       "name", json_object_get(tool, "name"), "description",
		                       json_object_get(tool, "description"), "parameters",
		                       json_object_get(tool, "inputSchema")));
	return out;
}

/* OpenAI's newer models refuse the old name, and many other servers know only that. */
static const char *max_tokens_field(const Settings *settings)
{
	const char *field = settings->config->openai.max_tokens_field;

	if (!text_equal(field, "auto"))
		return field;
	return endpoint_is_at(settings, "api.openai.com") || endpoint_is_at(settings, "azure.com")
	               ? "max_completion_tokens"
	               : "max_tokens";
}

static json_t *begin_body(const Settings *settings, const struct profile *profile,
                          const struct request *request)
{
	return json_pack("{s:o, s:o*, s:o*, s:b, s:{s:b}, s:o*, s:[{s:s, s:s}]}", "model",
	                 json_from_text(profile->name), max_tokens_field(settings),
	                 profile->max_tokens ? json_integer(profile->max_tokens) : NULL,
	                 "reasoning_effort", json_from_text(settings->config->model.effort),
	                 "stream", true, "stream_options", "include_usage", true, "tools",
	                 translate_tools(request->tools), "messages", "role", "system", "content",
	                 request->system);
}

static json_t *translate_call(const json_t *use)
{
	g_autoptr(GString) arguments = g_string_new(NULL);

	json_append(arguments, json_object_get(use, "input"));

	json_t *call =
		json_pack("{s:O, s:s, s:{s:O, s:s}}", "id",
	                  json_object_get(use, BLOCK_SERVER_ID) ?: json_object_get(use, "id"),
	                  "type", "function", "function", "name", json_object_get(use, "name"),
	                  "arguments", arguments->str);

	json_object_update_missing(call, json_object_get(use, BLOCK_EXTRAS));
	return call;
}

/* The member in which an entry of reasoning_details grows, or null. */
static const char *growing_member(const json_t *detail)
{
	return block_is(detail, "reasoning.text")      ? "text"
	       : block_is(detail, "reasoning.summary") ? "summary"
	                                               : NULL;
}

static bool continues(const json_t *piece, const json_t *detail)
{
	return growing_member(detail) && growing_member(piece) == growing_member(detail) &&
	       json_get_integer(piece, "index") == json_get_integer(detail, "index") &&
	       json_string_length(json_object_get(detail, "signature")) == 0;
}

/* OpenRouter streams an entry in pieces, the signature last, and wants it back whole. */
static json_t *join_details(const json_t *pieces)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *details = json_array(), *detail = NULL, *piece, *value;
	const char *name;
	size_t i;

	json_array_foreach (pieces, i, piece) {
		const char *member = growing_member(piece);

		if (!continues(piece, detail)) {
			json_array_append_new(details, detail = json_copy(piece));
			g_string_truncate(text, 0);
		}
		json_object_foreach (piece, name, value)
			if (!json_is_null(value))
				json_object_set(detail, name, value);
		g_string_append(text, member ? json_get_text(piece, member) ?: "" : "");
		if (member && !continues(json_array_get(pieces, i + 1), detail))
			json_object_set_new(detail, member, json_string(text->str));
	}
	return details;
}

static void add_reasoning(json_t *message, const json_t *block)
{
	const char *member = json_get_text(block, "member"),
		   *text = json_get_text(block, "text") ?: "";
	const char *words = json_get_text(message, "content") ?: "";

	if (json_object_get(block, "details"))
		json_object_set_new(message, "reasoning_details",
		                    join_details(json_object_get(block, "details")));
	if (text_equal(member, "content"))
		json_object_set_new(message, member,
		                    json_pack("[{s:s, s:[o]}, o*]", "type", "thinking", "thinking",
		                              block_text(text), *words ? block_text(words) : NULL));
	else if (text_equal(member, "reasoning_content")) /* DeepSeek may take "" for none */
		json_object_set_new(message, member, json_string(*text ? text : " "));
	else if (member)
		json_object_set_new(message, member, json_string(text));
}

static void translate_assistant(json_t *out, const json_t *content, unsigned quirks)
{
	g_autofree char *text = blocks_text(content, "text");
	json_t *message =
		json_pack("{s:s, s:s, s:s*}", "role", "assistant", "content", text,
	                  "reasoning_content", quirks & QUIRK_ALWAYS_REASONING ? " " : NULL);
	json_auto_t *calls = json_array();
	json_t *block;
	size_t i;

	json_array_foreach (content, i, block)
		if (block_is(block, "tool_use"))
			json_array_append_new(calls, translate_call(block));
		else if (block_is(block, "reasoning"))
			add_reasoning(message, block);
	if (json_array_size(calls) > 0)
		json_object_set(message, "tool_calls", calls);
	json_array_append_new(out, message);
}

static void add_images(json_t *parts, const json_t *blocks)
{
	json_t *block;
	size_t i;

	json_array_foreach (blocks, i, block)
		if (block_is(block, "image"))
			json_array_append_new(parts,
			                      json_pack("{s:s, s:{s:o}}", "type", "image_url",
			                                "image_url", "url", api_data_url(block)));
}

/* A result is a message of its own, and text only, so its images go with what the user says next.
 */
static void translate_user(json_t *out, const json_t *content, unsigned quirks)
{
	g_autofree char *text = blocks_text(content, "text");
	json_auto_t *parts = json_array();
	json_t *block;
	size_t i;

	json_array_foreach (content, i, block) {
		if (!block_is(block, "tool_result"))
			continue;

		const json_t *inner = json_object_get(block, "content");
		g_autofree char *result = blocks_text(inner, "text");

		json_array_append_new(
			out, json_pack("{s:s, s:O, s:s}", "role", "tool", "tool_call_id",
		                       json_object_get(block, BLOCK_SERVER_ID)
		                               ?: json_object_get(block, "tool_use_id"),
		                       "content", *result ? result : "The image follows."));
		add_images(parts, inner);
	}
	add_images(parts, content);
	if (quirks & QUIRK_ALTERNATION && json_array_size(out) > 0 &&
	    (*text || json_array_size(parts) > 0)) {
		json_auto_t *filler =
			json_pack("[o]", block_text("(The user spoke before I could.)"));

		translate_assistant(out, filler, quirks);
	}
	if (json_array_size(parts) > 0) {
		json_array_insert_new(parts, 0, block_text(*text ? text : "Here is the image."));
		json_array_append_new(out,
		                      json_pack("{s:s, s:O}", "role", "user", "content", parts));
	} else if (*text) {
		json_array_append_new(out,
		                      json_pack("{s:s, s:s}", "role", "user", "content", text));
	}
}

static void translate(json_t *out, const json_t *message, unsigned quirks)
{
	if (text_equal(json_get_text(message, "role"), "assistant"))
		translate_assistant(out, json_object_get(message, "content"), quirks);
	else
		translate_user(out, json_object_get(message, "content"), quirks);
}

static bool take_text(Reply *reply, const json_t *piece, GError **error)
{
	if (json_string_length(piece) == 0)
		return true;

	struct draft *draft = reply_find(reply, INDEX_TEXT)
	                              ?: reply_begin(reply, block_text(""), INDEX_TEXT, error);

	if (draft)
		reply_extend(reply, draft, piece);
	return draft;
}

static struct draft *add_thought(Reply *reply, const char *member, const json_t *piece,
                                 GError **error)
{
	struct draft *draft = reply_find(reply, INDEX_REASONING)
	                              ?: reply_begin(reply,
	                                             json_pack("{s:s, s:s}", "type", "reasoning",
	                                                       "member", member),
	                                             INDEX_REASONING, error);

	if (!draft)
		return NULL;
	if (draft->pieces->len == 0 && json_string_length(piece) > 0)
		json_object_set_new(draft->block, "member", json_string(member));
	reply_extend(reply, draft, piece);
	return draft;
}

static bool take_reasoning(Reply *reply, const json_t *delta, GError **error)
{
	const json_t *content = json_object_get(delta, "reasoning_content");
	const json_t *plain = json_object_get(delta, "reasoning");
	json_t *details = json_object_get(delta, "reasoning_details");
	bool long_name =
		json_is_string(content) && json_string_length(content) >= json_string_length(plain);

	if (!long_name && json_string_length(plain) + json_array_size(details) == 0)
		return true;

	struct draft *draft = add_thought(reply, long_name ? "reasoning_content" : "reasoning",
	                                  long_name ? content : plain, error);

	if (!draft)
		return false;
	if (json_object_get(draft->block, "details"))
		json_array_extend(json_object_get(draft->block, "details"), details);
	else if (json_array_size(details) > 0)
		json_object_set(draft->block, "details", details);
	return true;
}

/* With reasoning on, Mistral sends a list of parts. */
static bool take_content(Reply *reply, const json_t *content, GError **error)
{
	json_t *part, *thought;
	size_t i, j;

	json_array_foreach (content, i, part) {
		json_array_foreach (json_object_get(part, "thinking"), j, thought)
			if (!add_thought(reply, "content", json_object_get(thought, "text"), error))
				return false;
		if (!take_text(reply, json_object_get(part, "text"), error))
			return false;
	}
	return take_text(reply, content, error);
}

/* Some servers give every call the same index, or none, so a new id begins a new call. So does a
 * second name, where there are no ids. */
static struct draft *find_call(Reply *reply, const json_t *fragment, GError **error)
{
	json_int_t index = MAX(json_get_integer(fragment, "index"), 0);
	struct draft *draft = reply_find(reply, index);
	const char *id = json_get_text(fragment, "id") ?: "";
	const char *name = json_get_text(json_object_get(fragment, "function"), "name") ?: "";

	if (draft && *id && text_equal(id, json_get_text(draft->block, "id")))
		return draft;
	if (draft && !*id && (!*name || *json_get_text(draft->block, "id")))
		return draft;
	return reply_begin(reply,
	                   json_pack("{s:s, s:s, s:s}", "type", "tool_use", "id", id, "name", name),
	                   index, error);
}

static void keep_extras(json_t *use, json_t *fragment)
{
	const char *name;
	json_t *value;

	json_object_foreach (fragment, name, value) {
		if (json_is_null(value) ||
		    g_strv_contains(WORDS("index", "id", "type", "function"), name))
			continue;
		if (!json_object_get(use, BLOCK_EXTRAS))
			json_object_set_new(use, BLOCK_EXTRAS, json_object());
		json_object_set(json_object_get(use, BLOCK_EXTRAS), name, value);
	}
}

static bool take_call(Reply *reply, json_t *fragment, GError **error)
{
	struct draft *draft = find_call(reply, fragment, error);
	const json_t *function = json_object_get(fragment, "function");
	json_t *name = json_object_get(function, "name");
	json_t *arguments = json_object_get(function, "arguments");

	if (!draft)
		return false;
	if (json_string_length(name) > 0)
		json_object_set(draft->block, "name", name);
	if (json_is_object(arguments))
		json_object_set(draft->block, "input", arguments);
	reply_extend(reply, draft, arguments);
	keep_extras(draft->block, fragment);
	return true;
}

static const struct stop_name stop_names[] = {
	{ "stop", STOP_DONE },
	{ "tool_calls", STOP_DONE },
	{ "length", STOP_CUT_OFF },
	{ "content_filter", STOP_REFUSED },
	{ 0 },
};

static bool take_event(Reply *reply, json_t *event, GError **error)
{
	const json_t *choice = json_array_get(json_object_get(event, "choices"), 0);
	const json_t *delta = json_object_get(choice, "delta");
	const json_t *refusal = json_object_get(delta, "refusal");
	json_t *fragment;
	size_t i;

	reply_count(reply, json_object_get(event, "usage"));
	if (json_string_length(refusal) > 0)
		reply->stop = STOP_REFUSED;
	if (reply->stop != STOP_REFUSED)
		api_set_stop(reply, stop_names, json_get_text(choice, "finish_reason"));
	if (!take_reasoning(reply, delta, error) || !take_text(reply, refusal, error) ||
	    !take_content(reply, json_object_get(delta, "content"), error))
		return false;
	json_array_foreach (json_object_get(delta, "tool_calls"), i, fragment)
		if (!take_call(reply, fragment, error))
			return false;
	return true;
}

/* Some servers end calls with `stop`, and some never send [DONE]. */
static bool conclude(Reply *reply)
{
	const json_t *details = json_object_get(reply->counters, "prompt_tokens_details");

	reply->usage = (struct usage){
		.input = reply_counter(reply->counters, "prompt_tokens"),
		.cached = reply_counter(details, "cached_tokens"),
		.output = reply_counter(reply->counters, "completion_tokens"),
	};
	reply_notice_calls(reply);
	return reply->stop != STOP_UNFINISHED;
}

const struct dialect chat_dialect = {
	.path = "chat/completions",
	.models_path = "models",
	.list_name = "messages",
	.add_headers = api_add_bearer_key,
	.begin_body = begin_body,
	.translate = translate,
	.take_event = take_event,
	.conclude = conclude,
};
