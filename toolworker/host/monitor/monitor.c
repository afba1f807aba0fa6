/* The monitor: speaks MCP to one client, keeps the audit log, and asks for approvals.
 * May touch:  the audit log, and its sockets to the client, the worker, the keeper and the
 * launcher. Distrusts:  the client and the worker alike. If subverted, it can forge records and
 * approve calls, but it cannot open the workspace, use the network or run a program. */
#include "toolworker/host/monitor/monitor.h"

#include <signal.h>

#include "common/meta.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/doctor.h"
#include "toolworker/host/monitor/jail_link.h"
#include "toolworker/host/monitor/journal.h"
#include "toolworker/host/monitor/mcp.h"
#include "toolworker/host/monitor/queries.h"
#include "toolworker/host/monitor/undo.h"

enum {
	STOP_PATIENCE_US = 30 * G_USEC_PER_SEC,
	CANCEL_PATIENCE_US = 3 * G_USEC_PER_SEC,
};

/* All that a client can ask. */
static const struct rpc_method methods[] = {
	{ "initialize", mcp_initialize },
	{ "server/discover", mcp_discover },
	{ "ping", mcp_ping },
	{ "tools/list", mcp_list_tools },
	{ "tools/call", calls_begin },
	{ "notifications/cancelled", .notification = calls_cancel },
	{ METHOD_AUDIT, query_audit },
	{ METHOD_AUDIT_VERIFY, query_audit_verify },
	{ METHOD_POLICY_CHECK, query_policy },
	{ METHOD_DOCTOR, query_doctor },
	{ METHOD_CHANGES, query_changes },
	{ METHOD_DIFF, query_diff },
	{ METHOD_UNDO, request_undo },
	{ METHOD_REDO, request_redo },
	{ 0 },
};

void session_end_if_idle(struct session *session)
{
	if (!session->ending || session->calls->len > 0 || session->queries > 0)
		return;
	if (session->jobs_running) /* the keeper must look once more, when they are dead */
		rpc_notify(session->worker, "quit", NULL);
	else
		sd_event_exit(session->loop, 0);
}

bool session_admits(struct session *session, json_t *id)
{
	const Settings *settings = session->settings;

	if (!settings->plan) {
		rpc_refuse(session->client, id, RPC_REFUSED,
		           "without --workspace, toolworker serves only the audit log");
		return false;
	}
	if (session->person.may_use)
		return true;

	g_autofree char *why =
		person_refusal(settings->config, &session->person, settings->plan->workspace);

	rpc_refuse(session->client, id, RPC_REFUSED, "%s", why);
	return false;
}

/* Calls that are running may finish. */
static void wind_down(void *owner)
{
	struct session *session = owner;

	session->ending = true;
	calls_abandon_questions(session);
	session_end_if_idle(session);
}

static void break_off(struct session *session)
{
	calls_cancel_all(session);
	/* Without a handler, the timer ends the loop. */
	sd_event_add_time_relative(session->loop, NULL, CLOCK_MONOTONIC, CANCEL_PATIENCE_US, 0,
	                           NULL, NULL);
	wind_down(session);
}

static void on_closed(void *session, const char *why G_GNUC_UNUSED)
{
	break_off(session);
}

static int on_patience_over(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                            void *session)
{
	break_off(session);
	return 0;
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *signal,
                     void *owner)
{
	struct session *session = owner;

	sd_event_add_time_relative(session->loop, NULL, CLOCK_MONOTONIC,
	                           signal->ssi_signo == SIGTERM ? STOP_PATIENCE_US : 0, 1,
	                           on_patience_over, session);
	wind_down(session);
	return 0;
}

static int on_launcher_gone(sd_event_source *source, int fd G_GNUC_UNUSED,
                            uint32_t events G_GNUC_UNUSED, void *session)
{
	sd_event_source_set_enabled(source, SD_EVENT_OFF);
	break_off(session);
	return 0;
}

static bool watch(struct session *session, GError **error)
{
	int r = sd_event_new(&session->loop);

	if (r >= 0) /* the launcher has blocked both */
		r = sd_event_add_signal(session->loop, NULL, SIGTERM, on_signal, session);
	if (r >= 0)
		r = sd_event_add_signal(session->loop, NULL, SIGINT, on_signal, session);
	if (r >= 0)
		r = sd_event_add_io(session->loop, NULL, session->launcher, 0, on_launcher_gone,
		                    session);
	return r >= 0 || failure(error, "cannot make an event loop: %s", g_strerror(-r));
}

static bool prepare(struct session *session, GError **error)
{
	const Settings *settings = session->settings;
	bool journal = settings->config->audit.journal;

	session->person = person_look_up(settings->config, session->peer.uid);
	session->may_speak_for_others = session->person.is_agentd;
	if (journal)
		journal_connection(&session->peer);
	return (session->log = audit_open(settings->audit_dir, settings->config, error)) &&
	       confine(&(struct confinement){ .write = WORDS(settings->audit_dir),
	                                      .sockets = journal ? WORDS(JOURNAL_SOCKET) : NULL,
	                                      .syscalls = SYSCALLS_READ | SYSCALLS_WRITE },
	               error) &&
	       watch(session, error);
}

void monitor_main(const Settings *settings, const struct ucred *peer, int in, int out, int launcher)
{
	static const struct rpc_service service = { methods, wind_down, on_closed };
	struct session session = {
		.settings = settings,
		.launcher = launcher,
		.peer = *peer,
		.news = g_string_new(NULL),
		.calls = g_ptr_array_new(),
	};
	g_autoptr(GError) error = NULL;

	if (!prepare(&session, &error)) {
		rpc_turn_away(out, error->message);
	} else if ((session.client = rpc_new(session.loop, in, out, &service, &session, &error))) {
		sd_event_loop(session.loop);
		calls_write_off(&session);
		jail_link_close(&session);
		rpc_flush(session.client);
		_exit(EXIT_DONE);
	}
	report("%s", error->message);
	_exit(EXIT_USAGE);
}
