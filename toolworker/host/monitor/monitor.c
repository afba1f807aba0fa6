/* The monitor: speaks MCP to one client, writes the audit log, and asks a person's approval.
 * May touch:  the audit log, and its sockets to the client, the launcher and those in peers.c.
 * Distrusts:  the client and the worker alike. It parses nothing of theirs but JSON.
 * If subverted, it can forge records, and can order a jail and run any command there unrecorded.
 * It cannot itself open the workspace, use the network or run a program. */
#include "toolworker/host/monitor/monitor.h"

#include <signal.h>
#include <sys/mman.h>

#include "common/channel.h"
#include "common/meta.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/doctor.h"
#include "toolworker/host/monitor/handshake.h"
#include "toolworker/host/monitor/journal.h"
#include "toolworker/host/monitor/peers.h"
#include "toolworker/host/monitor/queries.h"

enum {
	STOP_PATIENCE_US = 30 * G_USEC_PER_SEC,
	CANCEL_PATIENCE_US = 3 * G_USEC_PER_SEC,
	/* Bytes of messages that one user's connections may hold between them. */
	MEMBER_BUDGET = 256 << 20,
	/* Someone who may ask for nothing needs just enough to be told so. */
	OUTSIDER_BUDGET = 64 << 10,
	OUTSIDER_CONNECTIONS = 8,
};

/* A method that has none of the first three is closed to all. */
enum permission {
	ANYONE = 1 << 0,
	MEMBER = 1 << 1,       /* may use the workspace */
	AUDITOR = 1 << 2,      /* may see everyone's calls */
	NO_WORKSPACE = 1 << 3, /* it is served without --workspace too */
	CLAIMS = 1 << 4, /* agentd may say in it whom it speaks for, who is then the one checked */
};

/* All that a client can ask. */
static const struct rpc_method methods[] = {
	{ "ping", handshake_ping, .permission = ANYONE | NO_WORKSPACE },
	{ "initialize", handshake_initialize, .permission = MEMBER | CLAIMS },
	{ "server/discover", handshake_discover, .permission = MEMBER | CLAIMS },
	{ "tools/list", handshake_list_tools, .permission = MEMBER },
	{ "tools/call", calls_begin, .permission = MEMBER },
	{ "notifications/cancelled", .notification = calls_cancel, .permission = MEMBER },
	{ METHOD_DOCTOR, query_doctor, .permission = MEMBER },
	{ METHOD_PROJECT, query_project, .permission = MEMBER },
	{ METHOD_ACTIVITY, query_activity, .permission = MEMBER },
	{ METHOD_RESET_HOME, request_reset_home, .permission = MEMBER },
	{ METHOD_CHANGES, query_changes, .permission = MEMBER },
	{ METHOD_DIFF, query_diff, .permission = MEMBER },
	{ METHOD_UNDO, request_undo, .permission = MEMBER },
	{ METHOD_REDO, request_redo, .permission = MEMBER },
	{ METHOD_POLICY_CHECK, query_policy, .permission = MEMBER | AUDITOR },
	{ METHOD_AUDIT, query_audit, .permission = MEMBER | AUDITOR | NO_WORKSPACE },
	{ METHOD_AUDIT_VERIFY, query_audit_verify, .permission = MEMBER | AUDITOR | NO_WORKSPACE },
	{ 0 },
};

static char *refusal(const Settings *settings, const struct person *person)
{
	g_autofree char *groups = g_strjoinv(" or ", (char **)settings->config->access.groups);

	if (!settings->plan)
		return g_strdup("without --workspace, toolworker serves only the audit log");
	return g_strdup_printf(
		"%s may not use the workspace %s. Ask an administrator to add you to %s%s",
		person->name, settings->plan->workspace, *groups ? "the group " : "access.users",
		groups);
}

static bool permits(void *owner, unsigned permission, json_t *id, json_t *params)
{
	struct session *session = owner;
	const struct person *person = &session->client.person;
	g_autoptr(GError) error = NULL;

	if (permission & CLAIMS && !handshake_take_claim(session, params, &error)) {
		rpc_refuse(session->client.rpc, id, RPC_INVALID_PARAMS, "%s", error->message);
		return false;
	}

	unsigned held = ANYONE | (person->may_use ? MEMBER : 0) | (person->may_audit ? AUDITOR : 0);

	if (permission & held && (session->settings->plan || permission & NO_WORKSPACE))
		return true;

	g_autofree char *why = refusal(session->settings, person);

	if (id)
		rpc_refuse(session->client.rpc, id, RPC_REFUSED, "%s", why);
	return false;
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

/* Calls that are running may finish. */
static void wind_down(void *owner)
{
	struct session *session = owner;

	if (!session->client.leaving) /* from now on, after every event */
		sd_event_add_post(session->loop, NULL, end_if_idle, session);
	session->client.leaving = true;
	calls_abandon_questions(session);
	end_if_idle(NULL, session);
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

static const struct rpc_service service = { methods, wind_down, on_closed, permits };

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

static void add_links(struct session *session)
{
	for (enum peer peer = 0; peer < PEERS; peer++)
		session->links[peer] =
			(struct link){ &peers[peer], session, session->loop, session->launcher };
}

static bool is_outsider(const struct person *person)
{
	return !person->may_use && !person->may_audit && !person->is_agentd;
}

static struct budget *map_budget(int file, const struct person *person, GError **error)
{
	auto_fd int owned = file;
	struct budget *budget =
		ftruncate(owned, sizeof *budget) < 0
			? MAP_FAILED
			: mmap(NULL, sizeof *budget, PROT_READ | PROT_WRITE, MAP_SHARED, owned, 0);

	if (budget == MAP_FAILED) {
		failure_errno(error, "cannot share memory");
		return NULL;
	}
	budget->limit = is_outsider(person) ? OUTSIDER_BUDGET : MEMBER_BUDGET;
	return budget;
}

static bool prepare(struct session *session, GError **error)
{
	const Settings *settings = session->settings;
	bool journal = settings->config->audit.journal;

	if (journal)
		journal_connection(&session->client.peer);
	return (session->log = audit_open(settings->audit_dir, settings->config, error)) &&
	       confine(&(struct confinement){ .write = WORDS(settings->audit_dir),
	                                      .sockets = journal ? WORDS(JOURNAL_SOCKET) : NULL,
	                                      .syscalls = SYSCALLS_READ | SYSCALLS_WRITE },
	               error) &&
	       watch(session, error);
}

void monitor_main(const Settings *settings, const struct monitor_start *start)
{
	struct person person = person_look_up(settings->config, start->peer.uid);
	struct session session = {
		.settings = settings,
		.catalogue = catalogue_extend(settings->catalogue),
		.launcher = start->launcher,
		.client = { .peer = start->peer,
		            .person = person,
		            .may_speak_for_others = person.is_agentd,
		            .questions = g_ptr_array_new() },
		.calls = g_ptr_array_new(),
		.notes = g_string_new(NULL),
	};
	g_autoptr(GError) error = NULL;
	struct budget *budget = map_budget(start->budget, &person, &error);

	if (is_outsider(&person) && start->others >= OUTSIDER_CONNECTIONS) {
		rpc_turn_away(start->out, refusal(settings, &person));
		_exit(EXIT_DONE);
	}
	if (!budget || !prepare(&session, &error)) {
		rpc_turn_away(start->out, error->message);
	} else if ((session.client.rpc = rpc_new(session.loop, start->in, start->out, &service,
	                                         &session, &error))) {
		rpc_set_budget(session.client.rpc, budget);
		add_links(&session);
		sd_event_loop(session.loop);
		calls_write_off(&session);
		link_close(&session.links[JAIL]);
		rpc_flush(session.client.rpc);
		rpc_free(session.client.rpc); /* which gives back its part of the budget */
		_exit(EXIT_DONE);
	}
	report("%s", error->message);
	_exit(EXIT_USAGE);
}
