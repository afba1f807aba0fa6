#include "agentd/conversation/approval.h"

#include "agentd/blocks.h"
#include "common/meta.h"
#include "common/text.h"

struct question {
	Toolbox *toolbox;
	json_t *id;         /* the toolworker's */
	json_int_t request; /* ours, to the client */
	json_t *subject;    /* all that an approval covers: one rule, for one exact call */
	json_t *scopes;     /* of a question about the network, which the toolworker remembers */
	const struct option *chosen;
};

static const struct option {
	const char *id, *kind, *name, *action;
	const char *scope; /* for a yes about the network */
	bool lasts;
} call_options[] = {
	{ "allow_once", "allow_once", "Allow once", "accept" },
	{ "allow_always", "allow_always", "Allow this exact call for the whole conversation", "accept", .lasts = true },
	{ "reject_once", "reject_once", "Reject", "decline" },
	{ 0 },
}, network_options[] = {
	{ "allow_once", "allow_once", "Allow once", "accept", SCOPE_ONCE },
	{ "allow_always", "allow_always", "Allow for this conversation", "accept", SCOPE_CONVERSATION },
	{ "allow_in_workspace", "allow_always", "Always allow in this workspace", "accept", SCOPE_ALWAYS },
	{ "reject_once", "reject_once", "Reject", "decline" },
	{ 0 },
};

static const struct option *options_of(const struct question *question)
{
	return question->scopes ? network_options : call_options;
}

static bool is_offered(const struct question *question, const struct option *option)
{
	for (size_t i = 0; i < json_array_size(question->scopes); i++)
		if (text_equal(json_as_text(json_array_get(question->scopes, i)), option->scope))
			return true;
	return !option->scope;
}

static void answer(Toolbox *toolbox, json_t *id, const char *action, const char *scope,
                   const char *how)
{
	json_t *content = text_equal(action, "accept")
	                          ? json_pack("{s:b, s:s*}", "approve", true, "scope", scope)
	                          : NULL;

	rpc_reply(toolbox->rpc, id,
	          json_pack("{s:s, s:o*, s:{s:s*}}", "action", action, "content", content, "_meta",
	                    META_APPROVAL, how));
}

static void close_question(struct call *call, const char *action, const char *how)
{
	g_autofree struct question *question = g_steal_pointer(&call->question);

	answer(question->toolbox, question->id, action,
	       question->chosen ? question->chosen->scope : NULL, how);
	rpc_forget(question->toolbox->caller->rpc, question->request);
	json_decref(question->id);
	json_decref(question->subject);
	json_decref(question->scopes);
}

void approval_withdraw(struct call *call)
{
	if (call->question)
		close_question(call, "cancel", NULL);
}

static const struct option *chosen_option(const struct question *question, const json_t *result)
{
	const json_t *outcome = json_object_get(result, "outcome");

	for (const struct option *option = options_of(question); option->id; option++)
		if (text_equal(json_get_text(outcome, "outcome"), "selected") &&
		    text_equal(json_get_text(outcome, "optionId"), option->id) &&
		    is_offered(question, option))
			return option;
	return NULL;
}

static void on_answer(void *context, json_t *result, const GError *error G_GNUC_UNUSED)
{
	struct call *call = context;
	Toolbox *toolbox = call->question->toolbox;
	const struct option *option = chosen_option(call->question, result);
	const char *how = json_get_text(json_object_get(result, "_meta"), META_APPROVAL);

	if (!option || toolbox->caller->halt)
		return approval_withdraw(call);
	call->question->chosen = option;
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
	json_t *view = json_copy(call->view), *choices = json_array(), *passed = json_object();

	json_object_set_new(view, "content",
	                    json_pack("[{s:s, s:o}]", "type", "content", "content",
	                              block_text(json_get_text(params, "message") ?: "")));
	for (const struct option *option = options_of(call->question); option->id; option++)
		if (is_offered(call->question, option))
			json_array_append_new(choices, json_pack("{s:s, s:s, s:s}", "optionId",
			                                         option->id, "kind", option->kind,
			                                         "name", option->name));
	for (const char *const *key =
	             WORDS(META_RULE, META_REASON, META_GUARDED, META_NETWORK, META_SCOPES);
	     *key; key++)
		json_object_set(passed, *key, json_object_get(meta, *key));
	return json_pack("{s:s, s:o, s:o, s:o}", "sessionId", session, "toolCall", view, "options",
	                 choices, "_meta", passed);
}

void approval_seek(Toolbox *toolbox, struct call *call, json_t *id, const json_t *params)
{
	struct caller *caller = toolbox->caller;

	if (!call || !call->view || call->question || caller->halt)
		return answer(toolbox, id, "cancel", NULL, NULL);

	call->question = g_new(struct question, 1);
	*call->question = (struct question){
		.toolbox = toolbox,
		.id = json_incref(id),
		.subject = json_pack("[s, O, O?]", call->name, call->arguments,
		                     json_object_get(json_object_get(params, "_meta"), META_RULE)),
		.scopes = json_incref(meta_get(params, META_SCOPES)),
	};
	if (!call->question->scopes && is_approved(toolbox, call->question->subject))
		return close_question(call, "accept", "remembered");
	call->question->request =
		rpc_request(caller->rpc, "session/request_permission",
	                    permission_request(caller->session, call, params), on_answer, call);
	if (!call->question->request)
		approval_withdraw(call);
}
