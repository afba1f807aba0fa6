/* OpenAI's chat completions, and the many servers that imitate them. Those differ in small ways,
 * so null, absent and empty all mean the same here.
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

static void add_headers(GStrvBuilder *headers, const Settings *settings)
{
	api_add_header(headers, "Authorization: Bearer ", settings->key);
}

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
	return api_at_usual_address(settings) ? "max_completion_tokens" : "max_tokens";
}

static json_t *begin_body(const Settings *settings, const struct request *request)
{
	const Config *config = settings->config;

	return json_pack("{s:o, s:I, s:o*, s:b, s:{s:b}, s:o*, s:[{s:s, s:s}]}", "model",
	                 json_from_text(config->model.name), max_tokens_field(settings),
	                 (json_int_t)config->model.max_tokens, "reasoning_effort",
	                 json_from_text(config->model.effort), "stream", true, "stream_options",
	                 "include_usage", true, "tools", translate_tools(request->tools),
	                 "messages", "role", "system", "content", request->system);
}

static json_t *translate_call(const json_t *use)
{
	g_autoptr(GString) arguments = g_string_new(NULL);

	json_append(arguments, json_object_get(use, "input"));

	json_t *call = json_pack("{s:O, s:s, s:{s:O, s:s}}", "id", json_object_get(use, "id"),
	                         "type", "function", "function", "name",
	                         json_object_get(use, "name"), "arguments", arguments->str);

	json_object_update_missing(call, json_object_get(use, BLOCK_EXTRAS));
	return call;
}

static void translate_assistant(json_t *out, const json_t *content)
{
	g_autofree char *text = blocks_text(content, "text");
	json_t *message = json_pack("{s:s, s:s}", "role", "assistant", "content", text), *block;
	json_auto_t *calls = json_array();
	size_t i;

	json_array_foreach (content, i, block)
		if (block_is(block, "tool_use")) {
			json_array_append_new(calls, translate_call(block));
		} else if (block_is(block, "reasoning")) {
			json_object_set(message, json_get_text(block, "member"),
			                json_object_get(block, "text"));
			json_object_set(message, "reasoning_details",
			                json_object_get(block, "details"));
		}
	if (json_array_size(calls) > 0)
		json_object_set(message, "tool_calls", calls);
	json_array_append_new(out, message);
}

static void add_images(json_t *parts, const json_t *blocks)
{
	json_t *block;
	size_t i;

	json_array_foreach (blocks, i, block) {
		const json_t *source = json_object_get(block, "source");

		if (block_is(block, "image"))
			json_array_append_new(
				parts,
				json_pack("{s:s, s:{s:s+++}}", "type", "image_url", "image_url",
			                  "url", "data:", json_get_text(source, "media_type"),
			                  ";base64,", json_get_text(source, "data") ?: ""));
	}
}

/* A result is a message of its own, and text only, so its images go with what the user says next.
 */
static void translate_user(json_t *out, const json_t *content)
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

		json_array_append_new(out,
		                      json_pack("{s:s, s:O, s:s}", "role", "tool", "tool_call_id",
		                                json_object_get(block, "tool_use_id"), "content",
		                                *result ? result : "The image follows."));
		add_images(parts, inner);
	}
	add_images(parts, content);
	if (json_array_size(parts) > 0) {
		json_array_insert_new(parts, 0, block_text(*text ? text : "Here is the image."));
		json_array_append_new(out,
		                      json_pack("{s:s, s:O}", "role", "user", "content", parts));
	} else if (*text) {
		json_array_append_new(out,
		                      json_pack("{s:s, s:s}", "role", "user", "content", text));
	}
}

static void translate(json_t *out, const json_t *message)
{
	if (text_equal(json_get_text(message, "role"), "assistant"))
		translate_assistant(out, json_object_get(message, "content"));
	else
		translate_user(out, json_object_get(message, "content"));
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

static bool take_reasoning(Reply *reply, const json_t *delta, GError **error)
{
	bool long_name = json_string_length(json_object_get(delta, "reasoning_content")) > 0;
	const char *member = long_name ? "reasoning_content" : "reasoning";
	json_t *details = json_object_get(delta, "reasoning_details");
	struct draft *draft = reply_find(reply, INDEX_REASONING);

	if (json_string_length(json_object_get(delta, member)) + json_array_size(details) == 0)
		return true;
	if (!draft)
		draft = reply_begin(reply,
		                    json_pack("{s:s, s:s}", "type", "reasoning", "member", member),
		                    INDEX_REASONING, error);
	if (!draft)
		return false;
	reply_extend(reply, draft, json_object_get(delta, member));
	if (json_object_get(draft->block, "details"))
		json_array_extend(json_object_get(draft->block, "details"), details);
	else if (json_array_size(details) > 0)
		json_object_set(draft->block, "details", details);
	return true;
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
	    !take_text(reply, json_object_get(delta, "content"), error))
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
	for (unsigned i = 0; i < reply->drafts->len && reply->stop == STOP_DONE; i++)
		if (block_is(((struct draft *)reply->drafts->pdata[i])->block, "tool_use"))
			reply->stop = STOP_CALLS;
	return reply->stop != STOP_UNFINISHED;
}

static const struct dialect dialect = {
	.usual_base_url = "https://api.openai.com/v1/",
	.url_variable = "OPENAI_BASE_URL",
	.path = "chat/completions",
	.key_variables = WORDS("OPENAI_API_KEY"),
	.key_optional = true,
	.add_headers = add_headers,
	.begin_body = begin_body,
	.translate = translate,
	.take_event = take_event,
	.conclude = conclude,
};

const struct provider openai_provider = API_PROVIDER("openai", &dialect);
