#include "toolworker/host/monitor/approval.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/checkpoints.h"
#include "toolworker/host/monitor/mcp.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/outcome.h"

#define QUESTION_KEY "approval"

static const char *reason_for(const struct pending_call *call)
{
	return policy_reason(call->session->settings->policy, call->rule);
}

static void deny(struct pending_call *call, const char *more)
{
	call_finish(call, result_new(OUTCOME_DENIED, "Error: Dangerous command blocked: %s: %s%s",
	                             call->rule, reason_for(call), more));
}

static void deny_with_remedy(struct pending_call *call, const char *detail, const char *why)
{
	g_autofree char *lines = policy_how_to_allow(call->session->settings->policy, call->rule);
	g_autofree char *more = g_strdup_printf(
		"%s%.500s\nNothing was run.%s The user can permit it with these lines in policy.conf:\n%s",
		detail ? "\nMatched: " : "", detail ?: "", why, lines);

	deny(call, more);
}

static const char *how_approved(json_t *answer)
{
	const char *claimed = json_get_text(json_object_get(answer, "_meta"), META_APPROVAL);

	return text_equal(claimed, "--yes")        ? "--yes"
	       : text_equal(claimed, "remembered") ? "remembered"
	                                           : "prompt";
}

static void take_answer(struct pending_call *call, json_t *answer)
{
	const char *action = json_get_text(answer, "action");
	g_autoptr(GError) error = NULL;

	if (text_equal(action, "decline"))
		return deny(call, "\nThe user declined it, and nothing was run.");
	if (!text_equal(action, "accept"))
		return deny_with_remedy(call, NULL,
		                        " It needs a person's approval, and none was given.");
	call->approval = how_approved(answer);
	if (record_approval(call, &error))
		checkpoint_before(call);
	else
		call_finish(call, result_new(OUTCOME_ERROR, TOOL_FAILED "it did not run: %s",
		                             call->name, error->message));
}

static void on_answer(void *context, json_t *answer, const GError *error G_GNUC_UNUSED)
{
	struct pending_call *call = context;

	call->question = 0;
	take_answer(call, answer);
}

/* Every argument, whole, since the approval covers them all. */
static void describe(GString *text, const struct pending_call *call)
{
	const char *key;
	json_t *value;

	json_object_foreach (call->arguments, key, value) {
		g_autoptr(GString) plain = g_string_new(json_as_text(value));

		if (!json_as_text(value))
			json_append(plain, value);

		g_autofree char *name = text_printable(key),
				*shown = text_printable_lines(plain->str);

		g_string_replace(g_string_assign(plain, shown), "\n", "\n    ", 0);
		g_string_append_printf(text, "\n%s: %s", name, plain->str);
	}
}

static json_t *question_about(const struct pending_call *call)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "Allow this %s call? Rule %s: %s\n", call->name, call->rule,
	                reason_for(call));
	describe(text, call);
	return json_pack("{s:o, s:{s:s, s:{}}, s:{s:s, s:s, s:O}}", "message",
	                 json_from_text(text->str), "requestedSchema", "type", "object",
	                 "properties", "_meta", META_RULE, call->rule, META_REASON,
	                 reason_for(call), META_REQUEST, call->id);
}

static void ask(struct pending_call *call)
{
	struct session *session = call->session;

	if (!mcp_is_modern(call->params)) {
		call->question = rpc_request(session->client, "elicitation/create",
		                             question_about(call), on_answer, call);
		if (!call->question)
			take_answer(call, NULL);
		return;
	}
	mcp_reply(session, call->id, call->params,
	          json_pack("{s:s, s:{s:{s:s, s:o}}, s:s}", "resultType", "input_required",
	                    "inputRequests", QUESTION_KEY, "method", "elicitation/create", "params",
	                    question_about(call), "requestState", call->label));
	json_decref(g_steal_pointer(&call->id));
}

void approval_consider(struct pending_call *call, json_t *objection)
{
	const char *rule = json_get_text(objection, "rule"),
		   *detail = json_get_text(objection, "text");
	struct session *session = call->session;

	if (!rule || !policy_reason(session->settings->policy, rule))
		return call_finish(call,
		                   result_new(OUTCOME_ERROR, TOOL_FAILED "the worker named no rule",
		                              call->name));
	g_free(call->rule);
	call->rule = g_strdup(rule);
	if (call->approval || !text_equal(json_get_text(objection, "outcome"), OUTCOME_ASK))
		deny_with_remedy(call, detail, "");
	else if (call->cancelled || session->ending || !mcp_can_elicit(session, call->params))
		deny_with_remedy(call, detail,
		                 " It needs a person's approval, and there is nobody to ask.");
	else
		ask(call);
}

static bool is_parked(const struct pending_call *call)
{
	return !call->id && call_awaits_person(call);
}

static bool repeats(const struct pending_call *call, json_t *params)
{
	json_t *arguments = json_object_get(params, "arguments");

	return text_equal(call->label, json_get_text(params, "requestState")) &&
	       text_equal(call->name, json_get_text(params, "name")) &&
	       (arguments ? json_equal(call->arguments, arguments)
	                  : !json_object_size(call->arguments));
}

void approval_resume(struct session *session, json_t *id, json_t *params)
{
	for (size_t i = 0; i < session->calls->len; i++) {
		struct pending_call *call = session->calls->pdata[i];

		if (is_parked(call) && repeats(call, params)) {
			call->id = json_incref(id);
			/* For its progress token. */
			json_object_set(call->params, "_meta", json_object_get(params, "_meta"));
			return take_answer(
				call, json_object_get(json_object_get(params, "inputResponses"),
			                              QUESTION_KEY));
		}
	}
	rpc_refuse(session->client, id, RPC_INVALID_PARAMS,
	           "requestState names no call that waits for approval with these arguments");
}

void approval_withdraw(struct pending_call *call)
{
	rpc_forget(call->session->client, call->question);
	rpc_notify(call->session->client, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", call->question));
}

bool approval_drop_oldest(struct session *session)
{
	for (size_t i = 0; i < session->calls->len; i++)
		if (is_parked(session->calls->pdata[i])) {
			take_answer(session->calls->pdata[i], NULL);
			return true;
		}
	return false;
}
