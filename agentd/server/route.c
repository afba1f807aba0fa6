#include "agentd/server/route.h"

#include "agentd/caller.h"
#include "agentd/server/session.h"
#include "common/meta_acp.h"
#include "common/text.h"

enum {
	WAITING_LIMIT = 32, /* requests to one session */
	ID_LIMIT = 128,     /* bytes in a session's id */
};

struct Route {
	Client *client;
	char *session; /* its id */
	GThread *thread;
	Rpc *rpc;
	unsigned waiting;     /* requests that the session has yet to answer */
	GPtrArray *questions; /* forwarded requests that the client has yet to answer */
	bool opened;  /* the session has answered its first request, and not with an error */
	bool closing; /* so it takes no more requests */
};

/* A request that was passed on, either way. */
struct forward {
	Route *route;
	json_t *id;         /* its sender's */
	json_int_t request; /* ours */
	bool is_last;
	size_t bytes; /* charged to the user */
};

static struct forward *forward_new(Route *route, json_t *id)
{
	return g_memdup2(&(struct forward){ route, json_incref(id) }, sizeof(struct forward));
}

static void forward_free(struct forward *forward)
{
	json_decref(forward->id);
	g_free(forward);
}

static void pass_back(Rpc *to, json_t *id, json_t *result, const GError *error)
{
	if (result)
		rpc_reply(to, id, json_incref(result));
	else
		rpc_refuse(to, id, error->code, "%s", error->message);
}

static void on_client_answer(void *context, json_t *result, const GError *error)
{
	struct forward *forward = context;

	pass_back(forward->route->rpc, forward->id, result, error);
	g_ptr_array_remove_fast(forward->route->questions, forward);
}

static void forget_question(void *data)
{
	struct forward *forward = data;

	rpc_forget(forward->route->client->rpc, forward->request);
	forward_free(forward);
}

static void on_permission(void *owner, json_t *id, json_t *params)
{
	Route *route = owner;
	struct forward *forward = forward_new(route, id);

	g_ptr_array_add(route->questions, forward);
	forward->request = rpc_request(route->client->rpc, "session/request_permission",
	                               json_incref(params), on_client_answer, forward);
	if (!forward->request)
		on_client_answer(
			forward, NULL,
			&(GError){ RPC_ERROR, RPC_DISCONNECTED, "there is nobody to ask" });
}

static void on_update(void *route, json_t *params)
{
	rpc_notify(((Route *)route)->client->rpc, "session/update", json_incref(params));
}

static void on_notice(void *route, json_t *params)
{
	const Client *client = ((Route *)route)->client;

	if (!client->shows_notices)
		return rpc_notify(client->rpc, ACP_NOTICE, json_incref(params));
	rpc_notify(client->rpc, "session/update",
	           json_pack("{s:O, s:{s:s, s:s, s:O}}", "sessionId",
	                     json_object_get(params, "sessionId"), "update", "sessionUpdate",
	                     "notice", "severity", "warning", "title",
	                     json_object_get(params, "text")));
}

static void on_warning(void *route, json_t *params)
{
	const Client *client = ((Route *)route)->client;

	if (client->shows_notices)
		return on_notice(route, params);
	rpc_notify(client->rpc, "session/update",
	           json_pack("{s:O, s:{s:s, s:{s:s, s:s+}}}", "sessionId",
	                     json_object_get(params, "sessionId"), "update", "sessionUpdate",
	                     "agent_message_chunk", "content", "type", "text", "text",
	                     json_get_text(params, "text"), "\n\n"));
}

static const struct rpc_method methods[] = {
	{ "session/update", .notification = on_update },
	{ ACP_NOTICE, .notification = on_notice },
	{ CALLER_WARNING, .notification = on_warning },
	{ "session/request_permission", .request = on_permission },
	{ 0 },
};

/* Closing its socket is the last thing that a session does, so the join does not wait. */
static void route_free(Route *route)
{
	g_clear_pointer(&route->rpc, rpc_free);
	g_clear_pointer(&route->thread, g_thread_join);
	g_ptr_array_unref(route->questions);
	client_unref(route->client);
	g_free(route->session);
	g_free(route);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Route, route_free)

static void on_session_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	Route *route = owner;
	Server *server = route->client->server;

	g_ptr_array_remove_fast(server->routes, route);
	route_free(route);
	server_exit_if_done(server);
}

static bool has_room(const Client *client, GError **error)
{
	const GPtrArray *routes = client->server->routes;
	int64_t limit = client->settings->config->agent.conversations_per_user;
	int64_t count = 0;

	for (unsigned i = 0; i < routes->len; i++)
		count += ((Route *)routes->pdata[i])->client->user == client->user;
	return count < limit || failure(error,
	                                "you have %" PRId64 " conversations open already, which is "
	                                "agent.conversations_per_user",
	                                limit);
}

static Route *route_new(Client *client, const char *session, GError **error)
{
	static const struct rpc_service service = { methods, .closed = on_session_closed };
	Server *server = client->server;
	int fd = -1;

	if (!has_room(client, error))
		return NULL;

	g_autoptr(Route) route = g_new(Route, 1);

	*route = (Route){
		.client = client_ref(client),
		.session = session ? g_strdup(session) : g_uuid_string_random(),
		.questions = g_ptr_array_new_with_free_func(forget_question),
	};
	route->thread = session_start(client->settings, server->store, route->session, client->user,
	                              &fd, error);
	route->rpc = route->thread ? rpc_new(server->loop, fd, fd, &service, route, error) : NULL;
	if (!route->rpc)
		return NULL;
	g_ptr_array_add(server->routes, route);
	return g_steal_pointer(&route);
}

static Route *find_route(const Client *client, const char *session)
{
	for (unsigned i = 0; i < client->server->routes->len; i++) {
		Route *route = client->server->routes->pdata[i];

		if (route->client == client && !route->closing &&
		    text_equal(route->session, session))
			return route;
	}
	return NULL;
}

static Route *choose_route(Client *client, const struct routing *routing, const char *session,
                           GError **error)
{
	Route *route = find_route(client, session);

	if (!client->server->acceptor)
		failure(error, "agentd is stopping");
	else if (client->user->queued > QUEUED_LIMIT)
		failure(error, "your unanswered requests to agentd hold over %d MiB already",
		        QUEUED_LIMIT >> 20);
	else if (routing->destination == TO_NEW_SESSION)
		return route_new(client, NULL, error);
	else if (!session || strlen(session) > ID_LIMIT)
		g_set_error(error, RPC_ERROR, RPC_INVALID_PARAMS, "sessionId must name a session");
	else if (route && route->waiting >= WAITING_LIMIT)
		failure(error, "%d requests are waiting for that session already", WAITING_LIMIT);
	else if (route)
		return route;
	else if (routing->destination == TO_ANY_SESSION)
		return route_new(client, session, error);
	else
		g_set_error(error, RPC_ERROR, ACP_NOT_FOUND,
		            "session %s is not open on this connection", session);
	return NULL;
}

static void on_session_answer(void *context, json_t *result, const GError *error)
{
	struct forward *forward = context;
	Route *route = forward->route;

	pass_back(route->client->rpc, forward->id, result, error);
	route->waiting--;
	route->client->user->queued -= forward->bytes;
	route->opened |= result != NULL;
	if (forward->is_last || !route->opened)
		route_end(route, SESSION_END);
	forward_free(forward);
}

void route_request(Client *client, const struct routing *routing, json_t *id, json_t *params)
{
	g_autoptr(GError) error = NULL;
	Route *route = choose_route(client, routing, json_get_text(params, "sessionId"), &error);

	if (!route)
		return rpc_refuse(client->rpc, id,
		                  error->domain == RPC_ERROR ? error->code : RPC_REFUSED, "%s",
		                  error->message);

	struct forward *forward = forward_new(route, id);

	forward->is_last = route->closing = routing->is_last;
	forward->request = rpc_request(route->rpc, routing->method, json_incref(params),
	                               on_session_answer, forward);
	g_assert(forward->request); /* a route goes when its session does */
	route->waiting++;
	forward->bytes = json_footprint(id) + json_footprint(params);
	client->user->queued += forward->bytes;
}

void route_cancel(Client *client, const char *session)
{
	Route *route = find_route(client, session);

	if (route && route->waiting > 0)
		rpc_notify(route->rpc, "session/cancel", NULL);
}

void route_end(Route *route, const char *how)
{
	route->closing = true;
	rpc_notify(route->rpc, how, NULL);
}

void routes_end(Client *client)
{
	for (unsigned i = 0; i < client->server->routes->len; i++) {
		Route *route = client->server->routes->pdata[i];

		if (route->client == client)
			route_end(route, SESSION_END);
	}
}

bool routes_are_busy(const Client *client)
{
	for (unsigned i = 0; i < client->server->routes->len; i++) {
		const Route *route = client->server->routes->pdata[i];

		if (route->client == client && route->waiting > 0)
			return true;
	}
	return false;
}
