#include "agentd/conversation/planning.h"

#include "common/meta.h"
#include "common/text.h"

json_t *planning_modes(const Conversation *conversation)
{
	return json_pack("{s:s, s:[{s:s, s:s, s:s}, {s:s, s:s, s:s}]}", "currentModeId",
	                 conversation->toolbox->read_only ? MODE_PLAN : MODE_DEFAULT,
	                 "availableModes", "id", MODE_DEFAULT, "name", "Work", "description",
	                 "Tools may change the workspace", "id", MODE_PLAN, "name", "Plan",
	                 "description", "The workspace is read-only until you accept a plan");
}

bool planning_inform(Conversation *conversation, GError **error)
{
	bool planning = conversation->toolbox->read_only;
	const char *text =
		planning
			? "[Plan mode is on: the workspace is read-only, so writing there fails. Explore, then end your turn with a short, concrete plan. The user will be asked to accept it.]"
			: "[Plan mode is off: the workspace can be changed again. Unless the user says otherwise, carry out your plan.]";

	return planning == conversation->history->planning ||
	       history_add(conversation->history,
	                   json_pack("{s:s, s:[o], s:b}", "kind", "note", "content",
	                             block_text(text), "planning", planning),
	                   error);
}

bool planning_seek_acceptance(Conversation *conversation)
{
	struct caller *caller = conversation->caller;

	if (!conversation->toolbox->read_only || !conversation->history->planning)
		return false;

	g_autofree char *id = g_uuid_string_random();
	json_auto_t *answer = caller_request(
		caller, "session/request_permission",
		json_pack("{s:s, s:{s:s, s:s, s:s}, s:[{s:s, s:s, s:s}, {s:s, s:s, s:s}]}",
	                  "sessionId", caller->session, "toolCall", "toolCallId", id, "title",
	                  "Carry out this plan?", "kind", "switch_mode", "options", "optionId",
	                  "allow_once", "kind", "allow_once", "name",
	                  "Yes, and let it change the workspace", "optionId", "reject_once", "kind",
	                  "reject_once", "name", "No, keep planning"),
		NULL);
	const json_t *outcome = json_object_get(answer, "outcome");

	if (caller->halt || !text_equal(json_get_text(outcome, "outcome"), "selected") ||
	    !text_equal(json_get_text(outcome, "optionId"), "allow_once"))
		return false;
	conversation->toolbox->read_only = false;
	caller_update(caller, "current_mode_update",
	              json_pack("{s:s}", "currentModeId", MODE_DEFAULT));
	return true;
}

void planning_show_tasks(Conversation *conversation)
{
	json_auto_t *activity = toolbox_request(conversation->toolbox, METHOD_ACTIVITY, NULL, NULL);
	json_auto_t *entries = json_array();
	json_t *task;
	size_t i;

	json_array_foreach (json_object_get(activity, "tasks"), i, task) {
		const char *status = json_get_text(task, "status") ?: "";

		json_array_append_new(
			entries,
			json_pack("{s:s, s:s, s:s}", "content",
		                  json_get_text(task, "subject") ?: "", "priority", "medium",
		                  "status",
		                  g_strv_contains(WORDS("in_progress", "completed"), status)
		                          ? status
		                          : "pending"));
	}
	if (json_array_size(entries) > 0)
		caller_update(conversation->caller, "plan", json_pack("{s:O}", "entries", entries));
}
