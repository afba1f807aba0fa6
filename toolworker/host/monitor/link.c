#include "toolworker/host/monitor/link.h"

void link_take_failure(void *data, json_t *params)
{
	struct link *link = data;

	if (!link->failure)
		link->failure = g_strdup(json_get_text(params, "text"));
}

void link_close(struct link *link)
{
	g_clear_pointer(&link->rpc, rpc_free);
}

static void on_closed(void *data, const char *why G_GNUC_UNUSED)
{
	struct link *link = data;

	link_close(link);
	if (link->kind->closed)
		link->kind->closed(link);
}

void link_end(struct link *link)
{
	link->ending = true;
	if (link->rpc)
		rpc_shut(link->rpc);
}

void link_reject(struct link *link)
{
	g_free(link->failure);
	link->failure =
		g_strdup_printf("the reply was malformed, so %s was ended", link->kind->name);
	link->rejected = true;
	link_end(link);
}

static void on_malformed(void *link)
{
	link_reject(link);
}

bool link_open(struct link *link, GError **error)
{
	const struct link_kind *kind = link->kind;
	int socket;

	if (link->rpc)
		return true;
	g_clear_pointer(&link->failure, g_free);
	link->ending = link->rejected = false;
	link->service = (struct rpc_service){ kind->methods, .closed = on_closed,
		                              .malformed = kind->distrusted ? on_malformed : NULL };
	if ((kind->opening && !kind->opening(link, error)) ||
	    !order_place(link->launcher, kind->order, &socket, error))
		return failure_within(error, "cannot start %s", kind->name);
	if (kind->greet)
		kind->greet(link, socket); /* if that fails, the link soon closes */
	if (!(link->rpc = rpc_new(link->loop, socket, socket, &link->service, link, error)))
		return failure_within(error, "cannot start %s", kind->name);
	if (kind->opened)
		kind->opened(link);
	return true;
}

json_int_t link_request(struct link *link, const char *method, json_t *params,
                        rpc_reply_handler *handler, void *context, GError **error)
{
	json_auto_t *owned = params;

	if (!link_open(link, error))
		return 0;

	json_int_t id =
		link->ending ? 0
			     : rpc_request(link->rpc, method, json_incref(owned), handler, context);

	if (!id && link->failure)
		failure(error, "%s", link->failure);
	else if (!id)
		failure(error, "%s has ended; try again", link->kind->name);
	return id;
}

void link_ignore_reply(void *context G_GNUC_UNUSED, json_t *result G_GNUC_UNUSED,
                       const GError *error G_GNUC_UNUSED)
{
}

void link_notify(struct link *link, const char *method, json_t *params)
{
	if (link->rpc && !link->ending)
		rpc_notify(link->rpc, method, params);
	else
		json_decref(params);
}

void link_forget(struct link *link, json_int_t request)
{
	if (link->rpc)
		rpc_forget(link->rpc, request);
}

bool link_is_waiting(const struct link *link)
{
	return link->rpc && rpc_unanswered(link->rpc) > 0;
}

const char *link_explain(const struct link *link, const GError *error)
{
	if (!g_error_matches(error, RPC_ERROR, RPC_DISCONNECTED))
		return error->message;
	return link->failure ?: link->kind->when_lost;
}
