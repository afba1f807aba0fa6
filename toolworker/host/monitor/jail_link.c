#include "toolworker/host/monitor/jail_link.h"

#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/checkpoints.h"
#include "toolworker/host/monitor/network.h"
#include "toolworker/shared/orders.h"

void jail_link_close(struct session *session)
{
	g_clear_pointer(&session->worker, rpc_free);
	g_clear_pointer(&session->proxy, rpc_free);
}

static void on_failed(void *owner, json_t *params)
{
	struct session *session = owner;

	g_free(session->jail_failure);
	session->jail_failure = g_strdup(json_get_text(params, "why"));
}

static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	struct session *session = owner;

	session->jail_was_lost = !session->jail_failure;
	jail_link_close(session);
	checkpoints_follow_jobs(session, false);
}

static void on_jobs(void *session, json_t *params)
{
	checkpoints_follow_jobs(session, json_is_true(json_object_get(params, "running")));
}

/* All that a worker can say unasked. */
static const struct rpc_service service = {
	.methods =
		(const struct rpc_method[]){
			{ "failed", .notification = on_failed },
			{ "progress", .notification = calls_relay_progress },
			{ "jobs", .notification = on_jobs },
			{ 0 },
		},
	.closed = on_closed,
};

/* Requests need not wait: they queue in the socket while the jail is built. */
static bool order_jail(struct session *session, GError **error)
{
	int socket;

	g_clear_pointer(&session->jail_failure, g_free);
	stat(session->settings->plan->workspace, &session->workspace);
	if ((!session->settings->plan->proxied || network_order_proxy(session, error)) &&
	    order_place(session->launcher, ORDER_JAIL, &socket, error) &&
	    (session->worker = rpc_new(session->loop, socket, socket, &service, session, error)))
		return true;
	jail_link_close(session);
	return failure_within(error, "cannot build the jail");
}

bool jail_follow_workspace(struct session *session, GError **error)
{
	bool is_busy = session->jobs_running || session->queries > 0;
	struct stat now;

	if (!session->worker || stat(session->settings->plan->workspace, &now) < 0 ||
	    (now.st_ino == session->workspace.st_ino && now.st_dev == session->workspace.st_dev))
		return true;
	for (size_t i = 0; i < session->calls->len; i++)
		is_busy |= !call_awaits_person(session->calls->pdata[i]);
	if (is_busy) {
		rpc_notify(session->worker, "quit", NULL);
		return failure(error, "the workspace has been removed or replaced; try again");
	}
	session->jail_was_lost = true;
	jail_link_close(session);
	return true;
}

json_int_t jail_request(struct session *session, const char *method, json_t *params,
                        rpc_reply_handler *handler, void *context, GError **error)
{
	if (!session->worker && !order_jail(session, error)) {
		json_decref(params);
		return 0;
	}

	json_int_t id = rpc_request(session->worker, method, params, handler, context);

	if (!id)
		failure(error, "the jail has ended; try again");
	return id;
}

const char *jail_explain(const struct session *session, const GError *error)
{
	if (!g_error_matches(error, RPC_ERROR, RPC_DISCONNECTED))
		return error->message;
	return session->jail_failure
	               ?: "the jail ended unexpectedly, so the call may have run in part. The next "
	                  "call gets a new jail";
}

struct wait {
	struct session *session;
	json_t *id, *params;
	jail_waiter *waiter;
};

static void end_wait(struct wait *wait, const char *failure)
{
	wait->waiter(wait->session, wait->id, wait->params, failure);
	wait->session->queries--;
	session_end_if_idle(wait->session);
	json_decref(wait->id);
	json_decref(wait->params);
	g_free(wait);
}

static void on_pong(void *context, json_t *result G_GNUC_UNUSED, const GError *error)
{
	struct wait *wait = context;

	end_wait(wait, error ? wait->session->jail_failure ?: "the jail ended as it began" : NULL);
}

void jail_await(struct session *session, json_t *id, json_t *params, jail_waiter *waiter)
{
	struct wait *wait = g_new(struct wait, 1);
	g_autoptr(GError) error = NULL;

	*wait = (struct wait){ session, json_incref(id), json_incref(params), waiter };
	if (++session->queries > MOST_CALLS)
		end_wait(wait, "too many requests are waiting for the jail");
	else if (!jail_request(session, "ping", NULL, on_pong, wait, &error))
		end_wait(wait, error->message);
}
