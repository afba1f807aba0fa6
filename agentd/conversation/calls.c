#include "agentd/conversation/calls.h"

#include "agentd/conversation/planning.h"
#include "agentd/conversation/system_prompt.h"
#include "agentd/conversation/view.h"
#include "common/text.h"

enum {
	AT_ONCE_LIMIT = 16, /* read-only calls that run together; the rest wait */
	QUOTE_LIMIT = 200,
};

static void clear_call(void *data)
{
	struct call *call = data;

	json_decref(call->view);
	json_decref(call->result);
}

static GArray *announce(Conversation *conversation)
{
	GArray *calls = g_array_new(false, false, sizeof(struct call));
	const char *id;
	json_t *use;

	g_array_set_clear_func(calls, clear_call);
	json_object_foreach (conversation->history->unanswered, id, use) {
		struct call call = {
			.name = json_get_text(use, "name"),
			.arguments = json_object_get(use, "input"),
			.view = view_of_call(conversation->toolbox, use),
		};

		if (json_object_get(use, BLOCK_UNPARSED))
			call.result = failed_result(
				"error",
				"Error: Tool '%s' received wrong arguments: they are not a valid JSON "
				"object: %.*s",
				call.name, QUOTE_LIMIT, json_get_text(use, BLOCK_UNPARSED) ?: "");
		caller_update(conversation->caller, "tool_call", json_incref(call.view));
		g_array_append_val(calls, call);
	}
	return calls;
}

static bool only_reads(const Toolbox *toolbox, const struct call *call)
{
	const json_t *hints = json_object_get(toolbox_find(toolbox, call->name), "annotations");

	return json_is_true(json_object_get(hints, "readOnlyHint"));
}

/* How many calls from the first may run together. */
static size_t batch_size(const Toolbox *toolbox, const struct call *calls, size_t count)
{
	size_t size = 0;

	while (size < MIN(count, AT_ONCE_LIMIT) && only_reads(toolbox, &calls[size]))
		size++;
	return MAX(size, 1);
}

static void start(Conversation *conversation, struct call *call, bool in_trouble)
{
	struct caller *caller = conversation->caller;

	if (call->result)
		return;
	if (caller->halt || in_trouble) {
		call->result = failed_result("cancelled", "Error: Not run: the turn ended first.");
		return;
	}

	g_autofree char *turn =
		g_strdup_printf("%s/%u", caller->session, conversation->history->turns);

	toolbox_start(conversation->toolbox, call, turn);
	caller_update(caller, "tool_call_update",
	              json_pack("{s:O, s:s}", "toolCallId",
	                        json_object_get(call->view, "toolCallId"), "status",
	                        "in_progress"));
}

/* Keeps the first trouble, and goes on, since no call may be left running. */
static void finish(Conversation *conversation, struct call *call, GError **trouble)
{
	const char *id = json_get_text(call->view, "toolCallId");
	Toolbox *toolbox = conversation->toolbox;

	toolbox_await(toolbox, call);
	history_result(conversation->history, id, call->result, *trouble ? NULL : trouble);
	caller_update(conversation->caller, "tool_call_update",
	              view_of_result(toolbox, id, call->result));
	if (!*trouble)
		toolbox_check(toolbox, trouble);
}

/* Once all have their results, since nothing may come between a call and its result. */
static void follow_up(Conversation *conversation, const GArray *calls, GError **trouble)
{
	bool touched_tasks = false;

	for (unsigned i = 0; i < calls->len && !*trouble && !conversation->caller->halt; i++) {
		const json_t *view = g_array_index(calls, struct call, i).view;
		const char *path = json_get_text(
			json_array_get(json_object_get(view, "locations"), 0), "path");

		touched_tasks |= text_equal(json_get_text(view, "kind"), "think");
		if (path)
			system_prompt_extend(conversation, path, trouble);
	}
	if (touched_tasks && !*trouble)
		planning_show_tasks(conversation);
}

json_t *calls_run_for_user(Conversation *conversation, const char *name, json_t *arguments,
                           GError **error)
{
	struct caller *caller = conversation->caller;
	Toolbox *toolbox = conversation->toolbox;
	g_autofree char *id = g_uuid_string_random();
	json_auto_t *use = json_pack("{s:s, s:s, s:O}", "id", id, "name", name, "input", arguments);
	/* A turn of its own for undo, which sorts after the last prompt's. */
	g_autofree char *turn =
		g_strdup_printf("%s/%u.%u", caller->session, conversation->history->turns,
	                        ++conversation->own_calls);

	if (!toolbox_revive(toolbox, error))
		return NULL;

	json_auto_t *view = view_of_call(toolbox, use);
	struct call call = { name, arguments, view };

	caller_update(caller, "tool_call", json_incref(view));
	toolbox_start(toolbox, &call, turn);
	toolbox_await(toolbox, &call);
	caller_update(caller, "tool_call_update", view_of_result(toolbox, id, call.result));
	return call.result;
}

bool calls_run(Conversation *conversation, GError **error)
{
	GError *trouble = NULL;

	toolbox_revive(conversation->toolbox, &trouble);

	g_autoptr(GArray) calls = announce(conversation);

	for (size_t done = 0, size; done < calls->len; done += size) {
		struct call *batch = &g_array_index(calls, struct call, done);

		size = batch_size(conversation->toolbox, batch, calls->len - done);
		for (size_t i = 0; i < size; i++)
			start(conversation, &batch[i], trouble);
		/* In order, since some models match results to calls by position. */
		for (size_t i = 0; i < size; i++)
			finish(conversation, &batch[i], &trouble);
	}
	follow_up(conversation, calls, &trouble);
	if (trouble)
		g_propagate_error(error, trouble);
	return !trouble;
}
