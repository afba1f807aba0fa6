#include "toolworker/host/monitor/calls.h"

#include "common/text.h"
#include "toolworker/host/monitor/approval.h"
#include "toolworker/host/monitor/checkpoints.h"
#include "toolworker/host/monitor/jail_link.h"
#include "toolworker/host/monitor/mcp.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/host/monitor/results.h"
#include "toolworker/shared/outcome.h"

/* Progress is dropped rather than queued for a client that is this far behind. */
enum {
	PROGRESS_BACKLOG = 256 << 10
};

static struct pending_call *call_new(struct session *session, json_t *id, json_t *params)
{
	struct pending_call *call = g_new(struct pending_call, 1);
	json_t *arguments = json_object_get(params, "arguments");

	*call = (struct pending_call){
		.session = session,
		.began = g_get_monotonic_time(),
		.id = json_incref(id),
		.params = json_incref(params),
		.name = json_get_text(params, "name"),
		.arguments = arguments && !json_is_null(arguments) ? json_incref(arguments)
		                                                   : json_object(),
		.notes = g_string_new(NULL),
	};
	record_new_label(call->label);
	g_ptr_array_add(session->calls, call);
	return call;
}

static void call_free(struct pending_call *call)
{
	struct session *session = call->session;

	if (call->question)
		approval_withdraw(call);
	checkpoint_abandon(call);
	g_ptr_array_remove(session->calls, call);
	json_decref(call->reply);
	json_decref(call->report);
	json_decref(call->id);
	json_decref(call->params);
	json_decref(call->arguments);
	g_string_free(call->notes, true);
	g_free(call->rule);
	g_free(call);
	session_end_if_idle(session);
}

static void reply(struct pending_call *call, json_t *result)
{
	if (call->id)
		mcp_reply(call->session, call->id, call->params, result_for_client(call, result));
	call_free(call);
}

void call_finish(struct pending_call *call, json_t *result)
{
	json_auto_t *owned = result;
	g_autoptr(GError) error = NULL;

	if (call->id) {
		g_string_append(call->notes, call->session->news->str);
		g_string_truncate(call->session->news, 0);
	}
	if (!record_end(call, json_get_text(owned, "outcome"), &error)) {
		report("%s", error->message);
		g_string_append_printf(call->notes, "\n[%s]", error->message);
	}
	reply(call, owned);
}

void call_fail(struct pending_call *call, const char *outcome, const char *why)
{
	call_finish(call, result_new(outcome, TOOL_FAILED "%s", call->name, why));
}

void call_conclude(struct pending_call *call)
{
	json_auto_t *result = g_steal_pointer(&call->reply);
	const char *outcome = json_get_text(result, "outcome");

	if (text_equal(outcome, OUTCOME_ASK) || text_equal(outcome, OUTCOME_DENIED))
		approval_consider(call, result);
	else if (result_is_well_formed(result))
		call_finish(call, json_incref(result));
	else
		call_fail(call, OUTCOME_ERROR, "the worker's reply was malformed");
}

static void on_worker_reply(void *context, json_t *result, const GError *error)
{
	struct pending_call *call = context;

	call->request = 0;
	call->reply =
		error ? result_new(call->cancelled ? OUTCOME_CANCELLED : OUTCOME_ERROR,
	                           TOOL_FAILED "%s", call->name, jail_explain(call->session, error))
		      : json_incref(result);
	checkpoint_after(call);
}

static json_t *progress_token(const struct pending_call *call)
{
	json_t *token = json_object_get(json_object_get(call->params, "_meta"), "progressToken");

	return json_is_string(token) || json_is_integer(token) ? token : NULL;
}

void call_run(struct pending_call *call)
{
	struct session *session = call->session;
	g_autoptr(GError) error = NULL;
	json_t *params = json_pack("{s:s, s:O, s:b, s:b}", "name", call->name, "arguments",
	                           call->arguments, "approved", call->approval != NULL, "progress",
	                           progress_token(call) != NULL);

	if (session->jail_was_lost)
		g_string_append(call->notes, "\n[The last jail ended. This one has none of its "
		                             "background jobs or temporary files.]");
	session->jail_was_lost = false;
	call->request = jail_request(session, "call", params, on_worker_reply, call, &error);
	if (!call->request)
		call_fail(call, OUTCOME_ERROR, error->message);
}

static void admit(struct pending_call *call)
{
	struct session *session = call->session;
	g_autoptr(GError) error = NULL;

	if (!record_begin(call, &error)) {
		json_auto_t *result = result_new(OUTCOME_ERROR, TOOL_FAILED "it did not run: %s",
		                                 call->name, error->message);

		report("%s", error->message);
		reply(call, result);
	} else if (!dispatcher_find(session->settings->dispatcher, call->name, &error)) {
		json_auto_t *id = g_steal_pointer(&call->id);

		call_finish(call, result_new(OUTCOME_ERROR, "%s", error->message));
		rpc_refuse(session->client, id, RPC_INVALID_PARAMS, "%s", error->message);
	} else {
		checkpoint_before(call);
	}
}

void calls_begin(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;

	if (!mcp_accepts(session, id, params) || !session_admits(session, id))
		return;
	if (!json_get_text(params, "name"))
		rpc_refuse(session->client, id, RPC_INVALID_PARAMS,
		           "tools/call needs a tool's name");
	else if (session->ending)
		rpc_refuse(session->client, id, RPC_REFUSED, "the toolworker is stopping");
	else if (json_object_get(params, "requestState"))
		approval_resume(session, id, params);
	else if (session->calls->len >= MOST_CALLS && !approval_drop_oldest(session))
		rpc_refuse(session->client, id, RPC_REFUSED,
		           "%d calls are in flight on this connection, which is the limit",
		           MOST_CALLS);
	else
		admit(call_new(session, id, params));
}

/* A running call ends when the worker says how, since it may have finished first. */
static void cancel(struct pending_call *call)
{
	call->cancelled = true;
	if (call->request)
		rpc_notify(call->session->worker, "cancel",
		           json_pack("{s:I}", "id", call->request));
	else if (!call->reply)
		call_fail(call, OUTCOME_CANCELLED, "it was cancelled");
}

void calls_cancel(void *owner, json_t *params)
{
	const GPtrArray *calls = ((struct session *)owner)->calls;

	for (size_t i = 0; i < calls->len; i++) {
		struct pending_call *call = calls->pdata[i];

		if (json_equal(call->id, json_object_get(params, "requestId"))) {
			json_decref(g_steal_pointer(&call->id));
			return cancel(call);
		}
	}
}

void calls_cancel_all(struct session *session)
{
	for (size_t i = session->calls->len; i > 0; i--)
		cancel(session->calls->pdata[i - 1]);
}

bool call_awaits_person(const struct pending_call *call)
{
	return !call->request && !call->checkpoint;
}

void calls_abandon_questions(struct session *session)
{
	for (size_t i = session->calls->len; i > 0; i--)
		if (call_awaits_person(session->calls->pdata[i - 1]))
			cancel(session->calls->pdata[i - 1]);
}

void calls_write_off(struct session *session)
{
	while (session->calls->len > 0)
		call_fail(session->calls->pdata[0], OUTCOME_CANCELLED, "the toolworker stopped");
}

void call_tell_progress(struct pending_call *call, const char *text)
{
	Rpc *client = call->session->client;

	if (call->id && text && progress_token(call) && rpc_backlog(client) < PROGRESS_BACKLOG)
		rpc_notify(client, "notifications/progress",
		           json_pack("{s:O, s:I, s:s}", "progressToken", progress_token(call),
		                     "progress", (json_int_t)++call->progress, "message", text));
}

void calls_relay_progress(void *owner, json_t *params)
{
	const GPtrArray *calls = ((struct session *)owner)->calls;

	for (size_t i = 0; i < calls->len; i++) {
		struct pending_call *call = calls->pdata[i];

		if (call->request && call->request == json_get_integer(params, "id"))
			call_tell_progress(call, json_get_text(params, "text"));
	}
}
