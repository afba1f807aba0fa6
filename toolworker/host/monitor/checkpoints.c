#include "toolworker/host/monitor/checkpoints.h"

#include "toolworker/host/monitor/jail_link.h"
#include "toolworker/host/monitor/keeper_link.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/outcome.h"

enum {
	MOST_NEWS_BYTES = 4000
};

static bool needs_keeper(const struct session *session)
{
	return !session->settings->plan->read_only;
}

void checkpoints_prepare(struct session *session)
{
	if (needs_keeper(session))
		keeper_join(session, NULL); /* the first call that needs it will try again */
}

static void did_not_run(struct pending_call *call, const char *why)
{
	g_autofree char *text = g_strconcat("it did not run: ", why, NULL);

	call_fail(call, OUTCOME_ERROR, text);
}

static void on_ready(void *context, json_t *result G_GNUC_UNUSED, const GError *error)
{
	struct pending_call *call = context;

	call->checkpoint = 0;
	call->session->keeper_is_slow &= !call->watched;
	if (error && call->watched) {
		call->watched = false;
		did_not_run(call, keeper_explain(call->session, error));
	} else {
		call_run(call);
	}
}

static bool is_waiting_to_run(const struct pending_call *call)
{
	return call->checkpoint && !call->reply;
}

/* So that calls start in the order in which they came, unless that would mean a long wait. */
static bool should_queue(const struct session *session)
{
	for (size_t i = 0; !session->keeper_is_slow && i < session->calls->len; i++)
		if (is_waiting_to_run(session->calls->pdata[i]))
			return true;
	return false;
}

void checkpoint_before(struct pending_call *call)
{
	struct session *session = call->session;
	const struct tool *tool = dispatcher_find(session->settings->dispatcher, call->name, NULL);
	bool changes = needs_keeper(session) && !tool->read_only;
	g_autoptr(GError) error = NULL;

	if (!jail_follow_workspace(session, &error))
		return did_not_run(call, error->message);
	if (!changes && !should_queue(session))
		return call_run(call);
	call->checkpoint =
		keeper_request(session, changes ? "begin" : "ping",
	                       changes ? record_of(call, "begin") : NULL, on_ready, call, &error);
	call->watched = changes && call->checkpoint;
	if (!call->checkpoint)
		did_not_run(call, error->message);
}

static void note_repair(GString *notes, const char *by_whom, const char *call, const char *paths)
{
	g_string_append_printf(
		notes,
		"\n[guard: %s changed what tools may not, so it was put back: %s. The user "
		"can have it after all with `agentctl redo --guarded %s`.]",
		by_whom, paths, call);
}

static void take_report(struct pending_call *call, json_t *report)
{
	const char *changes = json_get_text(report, "changes");
	const char *put_back = json_get_text(report, "put_back");
	json_t *notices = json_object_get(report, "notices");

	if (changes)
		g_string_append_printf(call->notes, "\n[%s]", changes);
	if (put_back)
		note_repair(call->notes, "This call", call->label, put_back);
	for (size_t i = 0; i < json_array_size(notices); i++)
		g_string_append_printf(call->notes, "\n[undo: %s.]",
		                       json_as_text(json_array_get(notices, i)) ?: "");
	json_decref(call->report);
	call->report = json_pack("{s:s*, s:s*, s:O*}", "changes", changes, "put_back", put_back,
	                         "notices", json_array_size(notices) ? notices : NULL);
}

static void note_no_report(struct pending_call *call, const char *why)
{
	g_string_append_printf(call->notes,
	                       "\n[undo: What this call changed is not known yet: %s.]", why);
}

static void on_report(void *context, json_t *report, const GError *error)
{
	struct pending_call *call = context;

	call->checkpoint = 0;
	if (error)
		note_no_report(call, keeper_explain(call->session, error));
	else
		take_report(call, report);
	call_conclude(call);
}

static json_t *name_of(const struct pending_call *call)
{
	return json_pack("{s:s}", "call", call->label);
}

void checkpoint_after(struct pending_call *call)
{
	g_autoptr(GError) error = NULL;

	if (call->watched)
		call->checkpoint = keeper_request(call->session, "end", name_of(call), on_report,
		                                  call, &error);
	call->watched = false;
	if (error)
		note_no_report(call, error->message);
	if (!call->checkpoint)
		call_conclude(call);
}

static void ignore_reply(void *context G_GNUC_UNUSED, json_t *result G_GNUC_UNUSED,
                         const GError *error G_GNUC_UNUSED)
{
}

/* The step of one that is still running stays open, until its jail has surely died. */
void checkpoint_abandon(struct pending_call *call)
{
	Rpc *keeper = call->session->keeper;

	if (keeper && call->checkpoint)
		rpc_forget(keeper, call->checkpoint);
	if (keeper && call->watched && !call->request)
		rpc_request(keeper, "end", name_of(call), ignore_reply, NULL);
}

static void on_jobs_heard(void *context, json_t *result G_GNUC_UNUSED,
                          const GError *error G_GNUC_UNUSED)
{
	struct session *session = context;

	session->queries--;
	session_end_if_idle(session);
}

void checkpoints_follow_jobs(struct session *session, bool running)
{
	bool is_news = running || session->jobs_running;

	session->jobs_running = running;
	if (is_news && needs_keeper(session) &&
	    keeper_request(session, "jobs", running ? record_new(session, "jobs") : json_object(),
	                   on_jobs_heard, session, NULL))
		session->queries++;
	session_end_if_idle(session);
}

void checkpoints_lost(struct session *session)
{
	for (size_t i = 0; i < session->calls->len; i++) {
		struct pending_call *call = session->calls->pdata[i];

		if (call->watched)
			note_no_report(call,
			               session->keeper_failure ?: "the keeper ended while it ran");
	}
}

void checkpoints_relay_progress(void *owner, json_t *params)
{
	struct session *session = owner;

	session->keeper_is_slow = true;
	for (size_t i = 0; i < session->calls->len; i++)
		if (is_waiting_to_run(session->calls->pdata[i]))
			call_tell_progress(session->calls->pdata[i], json_get_text(params, "text"));
}

void checkpoints_record_repair(void *owner, json_t *params)
{
	struct session *session = owner;
	const char *call = json_get_text(params, "call") ?: "";
	const char *paths = json_get_text(params, "put_back") ?: "";
	json_auto_t *record = record_new(session, "guard");
	g_autoptr(GError) error = NULL;

	json_object_update_new(record, json_pack("{s:s, s:s, s:s}", "call", call, "outcome",
	                                         OUTCOME_DENIED, "put_back", paths));
	if (!audit_write(session->log, record, &error))
		report("%s", error->message);
	if (session->news->len < MOST_NEWS_BYTES)
		note_repair(session->news, "A background job, or the user while one ran,", call,
		            paths);
}
