#include "agentd/conversation/approval.h"

#include "agentd/blocks.h"
#include "common/meta.h"
#include "common/text.h"

struct question {
	Toolbox *toolbox;
	json_t *id;         /* the toolworker's */
	json_int_t request; /* ours, to the client */
	json_t *subject;    /* all that an approval covers: one rule, for one exact call */
};

static const struct option {
	const char *kind, *name, *action;
	bool lasts;
} options[] = {
	{ "allow_once", "Allow once", "accept" },
	{ "allow_always", "Allow this exact call for the whole conversation", "accept", true },
	{ "reject_once", "Reject", "decline" },
};

static void answer(Toolbox *toolbox, json_t *id, const char *action, const char *how)
{
	rpc_reply(
		toolbox->rpc, id,
		json_pack("{s:s, s:o*, s:{s:s*}}", "action", action, "content",
	                  text_equal(action, "accept") ? json_pack("{s:b}", "approve", true) : NULL,
	                  "_meta", META_APPROVAL, how));
}

static void close_question(struct call *call, const char *action, const char *how)
{
	g_autofree struct question *question = g_steal_pointer(&call->question);

	answer(question->toolbox, question->id, action, how);
	rpc_forget(question->toolbox->caller->rpc, question->request);
	json_decref(question->id);
	json_decref(question->subject);
}

void approval_withdraw(struct call *call)
{
	if (call->question)
		close_question(call, "cancel", NULL);
}

static const struct option *chosen_option(const json_t *result)
{
	const json_t *outcome = json_object_get(result, "outcome");

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		if (text_equal(json_get_text(outcome, "outcome"), "selected") &&
		    text_equal(json_get_text(outcome, "optionId"), options[i].kind))
			return &options[i];
	return NULL;
}

static void on_answer(void *context, json_t *result, const GError *error G_GNUC_UNUSED)
{
	struct call *call = context;
	Toolbox *toolbox = call->question->toolbox;
	const struct option *option = chosen_option(result);
	const char *how = json_get_text(json_object_get(result, "_meta"), META_APPROVAL);

	if (!option || toolbox->caller->halt)
		return approval_withdraw(call);
	if (option->lasts)
		json_array_append(toolbox->approved, call->question->subject);
	close_question(call, option->action, how ?: "prompt");
}

static bool is_approved(const Toolbox *toolbox, const json_t *subject)
{
	json_t *approved;
	size_t i;

	json_array_foreach (toolbox->approved, i, approved)
		if (json_equal(approved, subject))
			return true;
	return false;
}

static json_t *permission_request(const char *session, const struct call *call,
                                  const json_t *params)
{
	const json_t *meta = json_object_get(params, "_meta");
	json_t *view = json_copy(call->view), *choices = json_array();

	json_object_set_new(view, "content",
	                    json_pack("[{s:s, s:o}]", "type", "content", "content",
	                              block_text(json_get_text(params, "message") ?: "")));
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		json_array_append_new(choices,
		                      json_pack("{s:s, s:s, s:s}", "optionId", options[i].kind,
		                                "kind", options[i].kind, "name", options[i].name));
	return json_pack("{s:s, s:o, s:o, s:{s:O*, s:O*, s:O*}}", "sessionId", session, "toolCall",
	                 view, "options", choices, "_meta", META_RULE,
	                 json_object_get(meta, META_RULE), META_REASON,
	                 json_object_get(meta, META_REASON), META_GUARDED,
	                 json_object_get(meta, META_GUARDED));
}

void approval_seek(Toolbox *toolbox, struct call *call, json_t *id, const json_t *params)
{
	struct caller *caller = toolbox->caller;

	if (!call || !call->view || call->question || caller->halt)
		return answer(toolbox, id, "cancel", NULL);

	call->question = g_new(struct question, 1);
	*call->question = (struct question){
		.toolbox = toolbox,
		.id = json_incref(id),
		.subject = json_pack("[s, O, O?]", call->name, call->arguments,
		                     json_object_get(json_object_get(params, "_meta"), META_RULE)),
	};
	if (is_approved(toolbox, call->question->subject))
		return close_question(call, "accept", "remembered");
	call->question->request =
		rpc_request(caller->rpc, "session/request_permission",
	                    permission_request(caller->session, call, params), on_answer, call);
	if (!call->question->request)
		approval_withdraw(call);
}
