#include "agentd/conversation/view.h"

#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/text.h"

enum {
	SUBJECT_LIMIT = 500
};

/* Clients want paths absolute. */
static json_t *absolute(const Toolbox *toolbox, const char *path)
{
	g_autofree char *whole = g_canonicalize_filename(path, toolbox->workspace);

	return json_from_text(whole);
}

static json_t *title_of(const char *name, const char *subject)
{
	size_t length = strlen(subject), shown = text_cut(subject, length, SUBJECT_LIMIT);

	return json_sprintf("%s%s%.*s%s", name, length > 0 ? " " : "", (int)shown, subject,
	                    shown < length ? "…" : "");
}

json_t *view_of_call(const Toolbox *toolbox, const json_t *use)
{
	const char *name = json_get_text(use, "name");
	const json_t *meta = json_object_get(toolbox_find(toolbox, name), "_meta");
	json_t *input = json_object_get(use, "input");
	const char *subject = json_get_text(input, json_get_text(meta, META_SUBJECT) ?: "");
	const char *path = json_get_text(input, "path");

	return json_pack("{s:O, s:o, s:s, s:s, s:O, s:o*, s:{s:s}}", "toolCallId",
	                 json_object_get(use, "id"), "title", title_of(name, subject ?: ""), "kind",
	                 json_get_text(meta, META_KIND) ?: "other", "status", "pending", "rawInput",
	                 input, "locations",
	                 path ? json_pack("[{s:o}]", "path", absolute(toolbox, path)) : NULL,
	                 "_meta", ACP_META_TOOL, name);
}

static json_t *view_of_diff(const Toolbox *toolbox, const json_t *diff)
{
	return json_pack("{s:s, s:o, s:s?, s:s}", "type", "diff", "path",
	                 absolute(toolbox, json_get_text(diff, "path") ?: ""), "oldText",
	                 json_get_text(diff, "oldText"), "newText",
	                 json_get_text(diff, "newText") ?: "");
}

json_t *view_of_result(const Toolbox *toolbox, const char *id, const json_t *result)
{
	const json_t *meta = json_object_get(result, "_meta");
	json_t *content = json_array(), *item;
	size_t i;

	json_array_foreach (json_object_get(result, "content"), i, item)
		if (block_is(item, "text") || json_object_get(item, "mimeType"))
			json_array_append_new(content, json_pack("{s:s, s:O}", "type", "content",
			                                         "content", item));
	if (json_object_get(meta, META_DIFF))
		json_array_append_new(content,
		                      view_of_diff(toolbox, json_object_get(meta, META_DIFF)));
	return json_pack("{s:s, s:s, s:o, s:{s:O*, s:O*}}", "toolCallId", id, "status",
	                 json_is_true(json_object_get(result, "isError")) ? "failed" : "completed",
	                 "content", content, "_meta", META_OUTCOME,
	                 json_object_get(meta, META_OUTCOME), META_CALL,
	                 json_object_get(meta, META_CALL));
}

static void replay_result(Conversation *conversation, const json_t *block, json_t *meta)
{
	json_t *content = json_array(), *item;
	json_auto_t *result = json_pack("{s:o, s:O*, s:O*}", "content", content, "isError",
	                                json_object_get(block, "is_error"), "_meta", meta);
	size_t i;

	json_array_foreach (json_object_get(block, "content"), i, item)
		json_array_append_new(content, block_for_client(item));
	caller_update(
		conversation->caller, "tool_call_update",
		view_of_result(conversation->toolbox, json_get_text(block, "tool_use_id"), result));
}

static void replay_block(Conversation *conversation, const json_t *entry, json_t *block)
{
	struct caller *caller = conversation->caller;
	const json_t *text = json_object_get(block, "text") ?: json_object_get(block, "thinking");

	if (entry_is(entry, "prompt") || json_object_get(entry, "steering"))
		caller_update(caller, "user_message_chunk",
		              json_pack("{s:o}", "content", block_for_client(block)));
	else if (entry_is(entry, "result"))
		replay_result(conversation, block, json_object_get(entry, "_meta"));
	else if (block_is(block, "tool_use"))
		caller_update(caller, "tool_call", view_of_call(conversation->toolbox, block));
	else if (entry_is(entry, "reply"))
		caller_chunk(caller,
		             block_is(block, "text") ? "agent_message_chunk"
		                                     : "agent_thought_chunk",
		             text);
}

void view_replay(Conversation *conversation)
{
	struct caller *caller = conversation->caller;
	json_t *entry, *block;
	size_t i, j;

	json_array_foreach (conversation->history->entries, i, entry) {
		json_array_foreach (json_object_get(entry, "content"), j, block)
			replay_block(conversation, entry, block);
		while (rpc_backlog(caller->rpc) > 0 && !caller->halt)
			caller_wait(caller);
	}
}
