#include "toolworker/host/monitor/peers.h"

#include "common/files.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/consent.h"
#include "toolworker/host/monitor/exec.h"
#include "toolworker/host/monitor/network.h"
#include "toolworker/host/monitor/ports.h"
#include "toolworker/host/monitor/repairs.h"
#include "toolworker/host/monitor/signatures.h"

enum {
	MOST_KEEPERS_LOST = 5
};

static void close_proxy(struct session *session)
{
	link_close(&session->links[PROXY]);
	consent_lose_proxy(session);
	ports_lose_proxy(session);
}

static bool before_jail(struct link *jail, GError **error)
{
	struct session *session = session_of(jail);
	const Plan *plan = session->settings->plan;

	stat(plan->workspace, &session->jail.workspace);
	if (session->links[PROXY].rpc) /* each serves one jail */
		close_proxy(session);
	return !plan->network.enabled || link_open(&session->links[PROXY], error);
}

/* Each user has a home of their own. */
static void name_user(struct link *link, int socket)
{
	write_all(socket, &session_of(link)->client.person.uid, sizeof(uid_t));
}

static void after_jail(struct link *jail)
{
	struct session *session = session_of(jail);

	session->jail.was_lost = jail->rejected || !jail->failure;
	close_proxy(session);
	if (jail->rejected)
		calls_lose_jail(jail);
	json_object_clear(session->jail.jobs);
	session_follow_jobs(session, false);
	calls_resume(session);
}

static void on_jobs(void *jail, json_t *params)
{
	session_follow_jobs(session_of(jail), json_is_true(json_object_get(params, "running")));
}

static void on_frozen(void *jail, json_t *folders)
{
	link_notify(&session_of(jail)->links[KEEPER], "frozen", json_incref(folders));
}

/* The jail's ways out went with it, and only a new jail can open others. */
static void after_proxy(struct link *proxy)
{
	close_proxy(session_of(proxy));
	link_end(&session_of(proxy)->links[JAIL]);
}

static void on_new_keeper(struct link *keeper)
{
	struct session *session = session_of(keeper);

	link_notify(keeper, "hello",
	            json_pack("{s:s, s:s*, s:o, s:o*}", "link", session->name, "in_steps",
	                      session->program, "calls", calls_with_steps(session), "jobs",
	                      session->jail.has_jobs ? session_record(session, "jobs") : NULL));
}

/* One that was killed is replaced at once, so that running jobs stay guarded. */
static void after_keeper(struct link *keeper)
{
	struct session *session = session_of(keeper);

	if ((session->jail.has_jobs || session->program) && !keeper->failure &&
	    ++session->keepers_lost <= MOST_KEEPERS_LOST)
		link_open(keeper, NULL);
}

/* The jail holds the old folder, where the next keeper would not see what its jobs do. */
static void on_workspace_replaced(void *keeper, json_t *params G_GNUC_UNUSED)
{
	struct session *session = session_of(keeper);

	if (session->jail.has_jobs || session->program)
		link_end(&session->links[JAIL]);
}

static const struct rpc_method from_jail[] = {
	LINK_FAILED,
	{ "frozen", .notification = on_frozen },
	{ "progress", .notification = calls_take_progress },
	{ "ran", .notification = calls_take_ran },
	{ "jobs", .notification = on_jobs },
	{ "job", .notification = calls_take_job },
	{ "listening", .notification = ports_take_listener },
	{ 0 },
};

static const struct rpc_method from_proxy[] = {
	LINK_FAILED,
	{ "permit", network_permit },
	{ "connection", network_take_connection },
	{ "request", network_take_request },
	{ "signature", signatures_take_request },
	{ "note", network_take_note },
	{ 0 },
};

static const struct rpc_method from_keeper[] = {
	LINK_FAILED,
	{ "progress", .notification = calls_take_checkpoint_progress },
	{ "put_back", .notification = repairs_take },
	{ "step", .notification = exec_take_step },
	{ "in_doubt", .notification = repairs_take_doubt },
	{ "replaced", .notification = on_workspace_replaced },
	{ 0 },
};

static const struct rpc_method from_others[] = { LINK_FAILED, { 0 } };

const struct link_kind peers[PEERS] = {
	[COLLECTOR] = { ORDER_COLLECTOR, "the collector", "the collector ended unexpectedly",
	                from_others },
	[JAIL] = { ORDER_JAIL, "the jail",
	           "the jail ended unexpectedly, so the call may have run in part. The next call gets a new jail",
	           from_jail, .distrusted = true, .opening = before_jail, .greet = name_user,
	           .closed = after_jail },
	[PROXY] = { ORDER_PROXY, "the proxy", .methods = from_proxy, .closed = after_proxy },
	[KEEPER] = { ORDER_KEEPER, "the keeper", "the keeper ended unexpectedly; try again",
	             from_keeper, .opened = on_new_keeper, .closed = after_keeper },
	[HOME_CLEANER] = { ORDER_HOME_CLEANER, "the home cleaner",
	                   "the home cleaner ended unexpectedly", from_others, .greet = name_user },
	[LOG_READER] = { ORDER_LOG_READER, "the log reader", "the log reader ended unexpectedly",
	                 from_others },
	[POLICY_CHECKER] = { ORDER_POLICY_CHECKER, "the policy checker",
	                     "the policy checker ended unexpectedly", from_others },
};
