/* Anthropic's Messages API. */
#include "agentd/model/api.h"
#include "common/text.h"

static const struct maker maker = {
	.domain = "api.anthropic.com",
	.base_url = "https://api.anthropic.com/",
	.url_variable = "ANTHROPIC_BASE_URL",
	.headers_variable = "ANTHROPIC_CUSTOM_HEADERS",
	.key_variables = WORDS("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
};

static void add_headers(GStrvBuilder *headers, const Settings *settings)
{
	const char *version = settings->config->anthropic.version;
	bool bearer = !text_equal(version, "2023-06-01") ||
	              text_equal(settings->key_source, "ANTHROPIC_AUTH_TOKEN");

	api_add_header(headers, "anthropic-version: ", version);
	api_add_header(headers, bearer ? "Authorization: Bearer " : "x-api-key: ", settings->key);
}

/* Unless it is `eager`, the API is silent for as long as a large argument takes to write. */
static json_t *translate_tools(const json_t *tools, bool eager)
{
	json_t *out = json_array_size(tools) > 0 ? json_array() : NULL, *tool;
	size_t i;

	json_array_foreach (tools, i, tool)
		json_array_append_new(
			out,
			json_pack("{s:O, s:O*, s:O, s:o*}", "name", json_object_get(tool, "name"),
		                  "description", json_object_get(tool, "description"),
		                  "input_schema", json_object_get(tool, "inputSchema"),
		                  "eager_input_streaming", eager ? json_true() : NULL));
	return out;
}

/* Two cache markers: the one on the system prompt is shared by a workspace's conversations, and
 * the one at the top level follows the end of this conversation. */
static json_t *begin_body(const Settings *settings, const struct profile *profile,
                          const struct request *request)
{
	const char *effort = settings->config->model.effort;
	json_t *body = json_pack(
		"{s:o, s:I, s:b, s:{s:s}, s:o*, s:[{s:s, s:s, s:{s:s}}]}", "model",
		json_from_text(profile->name), "max_tokens",
		(json_int_t)(profile->max_tokens ?: profile->reserve), "stream", true,
		"cache_control", "type", "ephemeral", "tools",
		translate_tools(request->tools, endpoint_is_at(settings, maker.domain)), "system",
		"type", "text", "text", request->system, "cache_control", "type", "ephemeral");

	if (profile->adaptive_thinking)
		json_object_set_new(
			body, "thinking",
			json_pack("{s:s, s:s}", "type", "adaptive", "display", "summarized"));
	if (effort)
		json_object_set_new(body, "output_config",
		                    json_pack("{s:o}", "effort", json_from_text(effort)));
	return body;
}

/* Our messages have this API's shape already, apart from what we or another provider added. */
static void translate(json_t *out, const json_t *message, unsigned quirks G_GNUC_UNUSED)
{
	json_t *content = json_array(), *block;
	size_t i;

	json_array_foreach (json_object_get(message, "content"), i, block) {
		json_auto_t *copy = json_copy(block);

		for (const char *const *ours =
		             WORDS(BLOCK_UNPARSED, BLOCK_EXTRAS, BLOCK_SERVER_ID, BLOCK_ITEM);
		     *ours; ours++)
			json_object_del(copy, *ours);
		if (!block_is(block, "reasoning"))
			json_array_append(content, copy);
	}
	json_array_append_new(out, json_pack("{s:O, s:o}", "role", json_object_get(message, "role"),
	                                     "content", content));
}

static bool on_message_start(Reply *reply, json_t *event, GError **error G_GNUC_UNUSED)
{
	reply_count(reply, json_object_get(json_object_get(event, "message"), "usage"));
	return true;
}

static bool on_block_start(Reply *reply, json_t *event, GError **error)
{
	json_t *block = json_object_get(event, "content_block");

	if (!json_get_text(block, "type"))
		return model_failure(error, MODEL_TRANSIENT, "the model began a block of no type");
	return reply_begin(reply, json_incref(block), json_get_integer(event, "index"), error);
}

static void add_citation(json_t *block, json_t *citation)
{
	if (!json_is_array(json_object_get(block, "citations")))
		json_object_set_new(block, "citations", json_array());
	json_array_append(json_object_get(block, "citations"), citation);
}

static bool on_block_delta(Reply *reply, json_t *event, GError **error)
{
	struct draft *draft = reply_find(reply, json_get_integer(event, "index"));
	const json_t *delta = json_object_get(event, "delta");

	if (!draft)
		return model_failure(error, MODEL_TRANSIENT,
		                     "the model went on with a block that it had not begun");
	if (block_is(delta, "text_delta"))
		reply_extend(reply, draft, json_object_get(delta, "text"));
	else if (block_is(delta, "thinking_delta"))
		reply_extend(reply, draft, json_object_get(delta, "thinking"));
	else if (block_is(delta, "input_json_delta"))
		reply_extend(reply, draft, json_object_get(delta, "partial_json"));
	else if (block_is(delta, "signature_delta"))
		json_object_set(draft->block, "signature", json_object_get(delta, "signature"));
	else if (block_is(delta, "citations_delta"))
		add_citation(draft->block, json_object_get(delta, "citation"));
	return true;
}

static const struct stop_name stop_names[] = {
	{ "end_turn", STOP_DONE },      { "stop_sequence", STOP_DONE },
	{ "tool_use", STOP_CALLS },     { "pause_turn", STOP_PAUSED },
	{ "max_tokens", STOP_CUT_OFF }, { "model_context_window_exceeded", STOP_CONTEXT_FULL },
	{ "refusal", STOP_REFUSED },    { 0 },
};

static bool on_message_delta(Reply *reply, json_t *event, GError **error G_GNUC_UNUSED)
{
	const json_t *delta = json_object_get(event, "delta");
	const json_t *details = json_object_get(delta, "stop_details");
	const char *category = json_get_text(details, "category");
	const char *explanation = json_get_text(details, "explanation");

	api_set_stop(reply, stop_names, json_get_text(delta, "stop_reason"));
	if (!reply->stop_detail)
		reply->stop_detail = category && explanation
		                             ? g_strdup_printf("%s (%s)", explanation, category)
		                             : g_strdup(explanation ?: category);
	reply_count(reply, json_object_get(event, "usage"));
	return true;
}

static bool on_message_stop(Reply *reply, json_t *event G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	reply->ended = true;
	return true;
}

static const struct {
	const char *type;
	bool (*handle)(Reply *reply, json_t *event, GError **error);
} handlers[] = {
	{ "content_block_delta", on_block_delta }, { "content_block_start", on_block_start },
	{ "message_start", on_message_start },     { "message_delta", on_message_delta },
	{ "message_stop", on_message_stop },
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
	json_int_t cached = reply_counter(reply->counters, "cache_read_input_tokens");

	reply->usage = (struct usage){
		.input = reply_counter(reply->counters, "input_tokens") + cached +
		         reply_counter(reply->counters, "cache_creation_input_tokens"),
		.cached = cached,
		.output = reply_counter(reply->counters, "output_tokens"),
	};
	return reply->ended && reply->stop != STOP_UNFINISHED;
}

const struct dialect anthropic_dialect = {
	.path = "v1/messages",
	.models_path = "v1/models",
	.describes_one_model = true,
	.list_name = "messages",
	.add_headers = add_headers,
	.begin_body = begin_body,
	.translate = translate,
	.take_event = take_event,
	.conclude = conclude,
};

static bool prepare(Settings *settings, GError **error)
{
	return endpoint_find_url(settings, &maker, error) &&
	       api_prepare(settings, &maker, &anthropic_dialect, error);
}

const struct provider anthropic_provider = { "anthropic", DEFAULT_CLAUDE_MODEL, prepare,
	                                     API_OPERATIONS };
