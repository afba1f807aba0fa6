#include "toolworker/host/monitor/session.h"

#include "common/log.h"
#include "common/meta_status.h"
#include "common/text.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/exec.h"
#include "toolworker/host/monitor/records.h"

enum {
	MOST_NOTE_BYTES = 4000,
	CANCEL_PATIENCE_US = 3 * G_USEC_PER_SEC
};

json_t *session_record(const struct session *session, const char *event)
{
	json_t *record = record_new(&session->client, session->settings->plan->workspace, event);

	record_set_label(record, "connection", session->name);
	return record;
}

bool session_log(struct session *session, json_t *record, GError **error)
{
	json_auto_t *owned = record;
	g_autoptr(GError) cause = NULL;

	if (audit_write(session->log, owned, &cause)) {
		exec_report(session, owned);
		return true;
	}
	log_event(EVENT_AUDIT_FAILED, "%s", cause->message);
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

struct relay {
	struct link *link;
	struct request request;
	relay_handler *handler;
};

static void on_relayed(void *data, json_t *result, const GError *error)
{
	g_autofree struct relay *relay = data;
	struct session *session = session_of(relay->link);
	g_autoptr(GError) explained = NULL;

	if (error)
		explained = g_error_new_literal(
			RPC_ERROR,
			error->domain == RPC_ERROR && error->code != RPC_DISCONNECTED ? error->code
										      : RPC_REFUSED,
			link_explain(relay->link, error));
	relay->handler(session, &relay->request, result, explained);
	session->relayed--;
	json_decref(relay->request.id);
	json_decref(relay->request.params);
}

void session_relay(struct session *session, enum peer peer, const char *method, json_t *params,
                   const struct request *request, relay_handler *handler)
{
	struct relay *relay = g_new(struct relay, 1);
	json_auto_t *owned = params;
	g_autoptr(GError) error = NULL;

	*relay = (struct relay){ &session->links[peer],
		                 { json_incref(request->id), json_incref(request->params) },
		                 handler };
	if (++session->relayed > MOST_CALLS)
		failure(&error, "too many requests are waiting for %s", relay->link->kind->name);
	if (error ||
	    !link_request(relay->link, method, json_incref(owned), on_relayed, relay, &error))
		on_relayed(relay, NULL, error);
}

void session_note(struct session *session, const char *format, ...)
{
	g_autofree char *note = FORMAT_ARGUMENTS(format);

	if (session->notes->len < MOST_NOTE_BYTES && !strstr(session->notes->str, note))
		g_string_append_printf(session->notes, "\n%s", note);
}

bool session_needs_keeper(const struct session *session)
{
	return !session->settings->plan->read_only;
}

void session_order_ahead(struct session *session)
{
	link_open(&session->links[JAIL], NULL);
	if (session_needs_keeper(session))
		link_open(&session->links[KEEPER], NULL);
}

void session_follow_jobs(struct session *session, bool running)
{
	struct link *keeper = &session->links[KEEPER];
	bool matters = (running || session->jail.has_jobs) && session_needs_keeper(session);

	/* Opened first, since a new keeper is told of the jobs that were running already. */
	matters = matters && link_open(keeper, NULL);
	session->jail.has_jobs = running;
	if (matters)
		link_request(keeper, "jobs",
		             running ? session_record(session, "jobs") : json_object(),
		             link_ignore_reply, NULL, NULL);
}

bool session_is_idle(const struct session *session)
{
	for (enum peer peer = 0; peer < PEERS; peer++)
		if (link_is_waiting(&session->links[peer]))
			return false;
	return session->calls->len == 0 && session->servers.lists.length == 0;
}

static int end_if_idle(sd_event_source *source G_GNUC_UNUSED, void *owner)
{
	struct session *session = owner;

	if (!session->client.leaving || !session_is_idle(session))
		return 0;
	if (session->jail.has_jobs) /* the keeper must look once more, when they are dead */
		link_end(&session->links[JAIL]);
	else
		sd_event_exit(session->loop, 0);
	return 0;
}

void session_wind_down(struct session *session, const char *reason)
{
	if (!session->client.leaving) /* from now on, after every event */
		sd_event_add_post(session->loop, NULL, end_if_idle, session);
	session->client.leaving = true;
	calls_abandon_questions(session, reason);
	end_if_idle(NULL, session);
}

void session_break_off(struct session *session, const char *reason)
{
	calls_cancel_all(session, reason);
	/* Without a handler, the timer ends the loop. */
	sd_event_add_time_relative(session->loop, NULL, CLOCK_MONOTONIC, CANCEL_PATIENCE_US, 0,
	                           NULL, NULL);
	session_wind_down(session, reason);
}

/* A log that cannot be written must not keep anything running. */
void session_record_stop(struct session *session, const char *id, const char *reason)
{
	json_t *record = session_record(session, "stop");

	record_set_label(record, "subject", id);
	record_set_label(record, "reason", reason);
	session_log(session, record, NULL);
}

void session_stop(struct session *session, const char *reason)
{
	session_record_stop(session, session->name, reason);
	rpc_notify(session->client.rpc, METHOD_STOPPED,
	           json_pack("{s:o}", "reason", json_from_text(reason)));
	session_break_off(session, reason);
}
