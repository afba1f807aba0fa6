#include "toolworker/host/monitor/keeper_link.h"

#include "toolworker/host/monitor/checkpoints.h"
#include "toolworker/shared/orders.h"

static void on_failed(void *owner, json_t *params)
{
	struct session *session = owner;

	g_free(session->keeper_failure);
	session->keeper_failure = g_strdup(json_get_text(params, "text"));
}

/* The jail holds the old folder, where the next keeper would not see what its jobs do. */
static void on_replaced(void *owner, json_t *params G_GNUC_UNUSED)
{
	const struct session *session = owner;

	if (session->jobs_running)
		rpc_notify(session->worker, "quit", NULL);
}

static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	g_clear_pointer(&((struct session *)owner)->keeper, rpc_free);
	checkpoints_lost(owner);
}

/* All that a keeper can say unasked. */
static const struct rpc_service service = {
	.methods =
		(const struct rpc_method[]){
			{ "failed", .notification = on_failed },
			{ "progress", .notification = checkpoints_relay_progress },
			{ "put_back", .notification = checkpoints_record_repair },
			{ "replaced", .notification = on_replaced },
			{ 0 },
		},
	.closed = on_closed,
};

bool keeper_join(struct session *session, GError **error)
{
	int socket;

	if (session->keeper)
		return true;
	g_clear_pointer(&session->keeper_failure, g_free);
	if (!order_place(session->launcher, ORDER_KEEPER, &socket, error) ||
	    !(session->keeper = rpc_new(session->loop, socket, socket, &service, session, error)))
		return failure_within(error, "cannot reach the keeper");
	if (session->jobs_running)
		checkpoints_follow_jobs(session, true);
	return true;
}

json_int_t keeper_request(struct session *session, const char *method, json_t *params,
                          rpc_reply_handler *handler, void *context, GError **error)
{
	if (!keeper_join(session, error)) {
		json_decref(params);
		return 0;
	}

	json_int_t id = rpc_request(session->keeper, method, params, handler, context);

	if (!id)
		failure(error, "%s", session->keeper_failure ?: "the keeper has ended; try again");
	return id;
}

const char *keeper_explain(const struct session *session, const GError *error)
{
	if (!g_error_matches(error, RPC_ERROR, RPC_DISCONNECTED))
		return error->message;
	return session->keeper_failure ?: "the keeper ended unexpectedly; try again";
}
