#include "agentctl/events.h"

#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/text.h"

static json_t *from_chunk(const char *type, const json_t *update)
{
	json_t *text = json_object_get(json_object_get(update, "content"), "text");

	return text ? json_pack("{s:s, s:O}", "type", type, "text", text) : NULL;
}

static json_t *from_call(const char *type, const json_t *update)
{
	return json_pack("{s:s, s:O*, s:O*, s:O*, s:O*, s:O*}", "type", type, "id",
	                 json_object_get(update, "toolCallId"), "tool",
	                 meta_get(update, ACP_META_TOOL), "title", json_object_get(update, "title"),
	                 "kind", json_object_get(update, "kind"), "arguments",
	                 json_object_get(update, "rawInput"));
}

static json_t *diff_of(const json_t *item)
{
	return json_pack("{s:s?, s:s?, s:s?}", "path", json_get_text(item, "path"), "old_text",
	                 json_get_text(item, "oldText"), "new_text",
	                 json_get_text(item, "newText"));
}

static json_t *from_result(const char *type, const json_t *update, const char *usual_outcome)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *diffs = json_array(), *item;
	size_t i;

	json_array_foreach (json_object_get(update, "content"), i, item) {
		const char *words = json_get_text(json_object_get(item, "content"), "text");

		if (text_equal(json_get_text(item, "type"), "diff"))
			json_array_append_new(diffs, diff_of(item));
		else if (words)
			g_string_append(text, words);
	}
	return json_pack("{s:s, s:O*, s:s, s:O*, s:s, s:o}", "type", type, "id",
	                 json_object_get(update, "toolCallId"), "outcome",
	                 json_as_text(meta_get(update, META_OUTCOME)) ?: usual_outcome, "call",
	                 meta_get(update, META_CALL), "text", text->str, "diffs", diffs);
}

static json_t *from_call_update(const char *type, const json_t *update)
{
	const char *status = json_get_text(update, "status");
	json_t *id = json_object_get(update, "toolCallId");
	json_t *output = meta_get(update, ACP_META_OUTPUT);

	if (text_equal(status, "completed"))
		return from_result(type, update, "ok");
	if (text_equal(status, "failed"))
		return from_result(type, update, "error");
	if (output)
		return json_pack("{s:s, s:O*, s:O}", "type", "output", "id", id, "text", output);
	if (text_equal(status, "in_progress"))
		return json_pack("{s:s, s:O*}", "type", "start", "id", id);
	return NULL;
}

static json_t *from_usage(const char *type, const json_t *update)
{
	return json_pack("{s:s, s:O*, s:O*}", "type", type, "used", json_object_get(update, "used"),
	                 "size", json_object_get(update, "size"));
}

static json_t *from_plan(const char *type, const json_t *update)
{
	json_t *tasks = json_array(), *entry;
	size_t i;

	json_array_foreach (json_object_get(update, "entries"), i, entry)
		json_array_append_new(tasks, json_pack("{s:O*, s:O*}", "text",
		                                       json_object_get(entry, "content"), "status",
		                                       json_object_get(entry, "status")));
	return json_pack("{s:s, s:o}", "type", type, "tasks", tasks);
}

static const struct {
	const char *kind, *type;
	json_t *(*convert)(const char *type, const json_t *update);
} updates[] = {
	{ "user_message_chunk", "prompt", from_chunk },
	{ "agent_message_chunk", "text", from_chunk },
	{ "agent_thought_chunk", "thought", from_chunk },
	{ "tool_call", "call", from_call },
	{ "tool_call_update", "result", from_call_update },
	{ "usage_update", "context", from_usage },
	{ "plan", "tasks", from_plan },
};

json_t *event_from_update(const json_t *update)
{
	for (size_t i = 0; i < G_N_ELEMENTS(updates); i++)
		if (text_equal(updates[i].kind, json_get_text(update, "sessionUpdate")))
			return updates[i].convert(updates[i].type, update);
	return NULL;
}
