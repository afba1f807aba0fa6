/* The monitor: speaks MCP to one client, writes the audit log, and asks a person's approval.
 * May touch:  the audit log, the hosts that were allowed for good, and its sockets to the client,
 *             the launcher and those in peers.c.
 * Distrusts:  the client and the worker alike. It parses nothing of theirs but JSON.
 * If subverted, it can forge records, order a jail, run any command there, and let it reach any
 * host. It cannot itself open the workspace, use the network or run a program. */
#include "toolworker/host/monitor/monitor.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#include "common/channel.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/meta_status.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/doctor.h"
#include "toolworker/host/monitor/exec.h"
#include "toolworker/host/monitor/handshake.h"
#include "toolworker/host/monitor/journal.h"
#include "toolworker/host/monitor/network.h"
#include "toolworker/host/monitor/peers.h"
#include "toolworker/host/monitor/queries.h"
#include "toolworker/host/monitor/status.h"

#define STOPPING "the toolworker was stopped or restarted"

enum {
	STOP_PATIENCE_US = 30 * G_USEC_PER_SEC, /* for running calls, after SIGTERM */
	LINGER_MS = 2000,
	/* Bytes of messages that one user's connections may hold between them. */
	MEMBER_BUDGET = 256 << 20,
	/* Someone who may ask for nothing needs just enough to be told so. */
	OUTSIDER_BUDGET = 64 << 10,
	OUTSIDER_CONNECTIONS = 8, /* of a user who may not use the workspace */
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
	{ METHOD_ACCESS, handshake_access, .permission = ANYONE | CLAIMS },
	{ "initialize", handshake_initialize, .permission = MEMBER | CLAIMS },
	{ "server/discover", handshake_discover, .permission = MEMBER | CLAIMS },
	{ "tools/list", handshake_list_tools, .permission = MEMBER },
	{ "tools/call", calls_begin, .permission = MEMBER },
	{ "notifications/cancelled", .notification = calls_cancel, .permission = MEMBER },
	{ METHOD_EXEC, calls_begin_exec, .permission = MEMBER },
	{ METHOD_DOCTOR, query_doctor, .permission = MEMBER },
	{ METHOD_PROJECT, query_project, .permission = MEMBER },
	{ METHOD_ACTIVITY, query_activity, .permission = MEMBER },
	{ METHOD_RESET_HOME, request_reset_home, .permission = MEMBER },
	{ METHOD_NETWORK, request_network, .permission = MEMBER },
	{ METHOD_CHANGES, query_changes, .permission = MEMBER },
	{ METHOD_DIFF, query_diff, .permission = MEMBER },
	{ METHOD_UNDO, request_undo, .permission = MEMBER },
	{ METHOD_REDO, request_redo, .permission = MEMBER },
	{ METHOD_STOP, status_stop, .permission = MEMBER | AUDITOR },
	{ METHOD_STATUS, status_query, .permission = MEMBER | AUDITOR },
	{ METHOD_POLICY_CHECK, query_policy, .permission = MEMBER | AUDITOR },
	{ METHOD_AUDIT, query_audit, .permission = MEMBER | AUDITOR | NO_WORKSPACE },
	{ METHOD_AUDIT_VERIFY, query_audit_verify, .permission = MEMBER | AUDITOR | NO_WORKSPACE },
	{ 0 },
};

/* `permission` is what was needed. Nobody is told to ask for more than that. */
static char *refuse(const Settings *settings, const struct person *person, unsigned permission)
{
	if (!settings->plan)
		return g_strdup("without --workspace, toolworker serves only the audit log");

	g_autofree char *groups = g_strjoinv(" or ", (char **)settings->config->access.groups);
	const char *auditors = permission & AUDITOR ? settings->config->access.auditors : NULL;

	log_user_event(EVENT_USER_REFUSED, person->uid,
	               json_pack("{s:o}", "refused", json_from_text(person->name)),
	               "refused %s, who may not use the workspace %s", person->name,
	               settings->plan->workspace);
	return g_strdup_printf(
		"%s may not use the workspace %s. Ask an administrator to add you to %s%s%s%s",
		person->name, settings->plan->workspace, *groups ? "the group " : "access.users",
		groups, auditors ? "; or, only to read its log, to the group " : "",
		auditors ?: "");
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

	g_autofree char *why = refuse(session->settings, person, permission);

	if (id)
		rpc_refuse(session->client.rpc, id, RPC_REFUSED, "%s", why);
	return false;
}

static void on_closed(void *session, const char *why G_GNUC_UNUSED)
{
	session_break_off(session, "the client went away");
}

static void on_input_ended(void *owner)
{
	struct session *session = owner;

	if (session->client.hangs_up)
		on_closed(session, NULL);
	else
		session_wind_down(session, "the client's input ended");
}

static const struct rpc_service service = { methods, on_input_ended, on_closed, permits };

static int on_patience_over(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                            void *session)
{
	session_break_off(session, STOPPING);
	return 0;
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *signal,
                     void *owner)
{
	struct session *session = owner;

	sd_event_add_time_relative(session->loop, NULL, CLOCK_MONOTONIC,
	                           signal->ssi_signo == SIGTERM ? STOP_PATIENCE_US : 0, 1,
	                           on_patience_over, session);
	session_wind_down(session, STOPPING);
	return 0;
}

/* The launcher has reloaded its settings. If the lookup fails, the connection ends. */
static int on_reload(sd_event_source *source G_GNUC_UNUSED,
                     const struct signalfd_siginfo *signal G_GNUC_UNUSED, void *owner)
{
	struct session *session = owner;
	struct client *client = &session->client;
	struct person before = client->person, now;
	g_autoptr(GError) error = NULL;

	if (!person_ask(session->launcher, before.uid, &now, &error)) {
		session_stop(session, error->message);
		return 0;
	}
	client->person = now;
	client->may_speak_for_others &= now.is_agentd || now.uid != client->peer.uid;
	if (!now.may_use && (before.may_use || before.may_audit > now.may_audit))
		session_stop(session, "its user no longer has access");
	return 0;
}

static int on_launcher(sd_event_source *source, int fd, uint32_t events G_GNUC_UNUSED,
                       void *session)
{
	int collector;
	char tag;

	if (!socket_receive_fd(fd, &tag, &collector)) {
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		session_break_off(session, "the toolworker was killed");
	} else if (collector >= 0) {
		status_serve_collector(session, collector);
	}
	return 0;
}

static bool watch(struct session *session, GError **error)
{
	int r = sd_event_new(&session->loop);

	if (r >= 0) /* the launcher has blocked these */
		r = sd_event_add_signal(session->loop, NULL, SIGTERM, on_signal, session);
	if (r >= 0)
		r = sd_event_add_signal(session->loop, NULL, SIGINT, on_signal, session);
	if (r >= 0)
		r = sd_event_add_signal(session->loop, NULL, SIGHUP, on_reload, session);
	if (r >= 0)
		r = sd_event_add_io(session->loop, NULL, session->launcher, EPOLLIN, on_launcher,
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
	const char *grants = settings->plan ? settings->plan->network.grants_dir : NULL;

	if (grants) /* without it, "always" fails and says why */
		make_private_folder(grants, NULL);
	if (journal)
		journal_connection(&session->client.peer);
	log_connect();
	record_new_label(session->name);
	if (!(session->log =
	              audit_open(settings->audit_dir, settings->config, session->name, error)) ||
	    !watch(session, error))
		return false;
	add_links(session);
	if (session->jail.is_early)
		session_order_ahead(session);
	return confine(&(struct confinement){ .write = WORDS(settings->audit_dir, grants),
	                                      .sockets = journal || stderr_is_journal()
	                                                         ? WORDS(JOURNAL_SOCKET)
	                                                         : NULL,
	                                      .syscalls = SYSCALLS_READ | SYSCALLS_WRITE },
	               error);
}

/* When a container's first process ends, the kernel kills the rest, among them a client that has
 * yet to pass on our last answer. */
static void linger_in_container(int client)
{
	if (getppid() == 1 && shutdown(client, SHUT_WR) == 0)
		poll(&(struct pollfd){ client }, 1, LINGER_MS);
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
		.jail = { .jobs = json_object(),
		          .is_early = start->eager && person.may_use && !person.is_agentd },
		.began = g_get_monotonic_time(),
		.calls = g_ptr_array_new(),
		.notes = g_string_new(NULL),
	};
	g_autoptr(GError) error = NULL;
	struct budget *budget = map_budget(start->budget, &person, &error);

	if (is_outsider(&person) && start->others >= OUTSIDER_CONNECTIONS) {
		rpc_turn_away(start->out, refuse(settings, &person, MEMBER));
		_exit(EXIT_DONE);
	}
	if (!budget || !prepare(&session, &error)) {
		rpc_turn_away(start->out, error->message);
	} else if ((session.client.rpc = rpc_new(session.loop, start->in, start->out, &service,
	                                         &session, &error))) {
		rpc_set_budget(session.client.rpc, budget);
		sd_event_loop(session.loop);
		calls_write_off(&session);
		link_close(&session.links[JAIL]);
		rpc_flush(session.client.rpc);
		linger_in_container(start->out);
		rpc_free(session.client.rpc); /* which gives back its part of the budget */
		_exit(EXIT_DONE);
	}
	report("%s", error->message);
	_exit(EXIT_USAGE);
}
