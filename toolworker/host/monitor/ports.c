#include "toolworker/host/monitor/ports.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/consent.h"

enum {
	MOST_ANNOUNCED = 20 /* a test suite may listen on hundreds */
};

struct port {
	struct session *session;
	int host, jail;
	enum {
		CLOSED,
		OPENING,
		OPEN,
		BUSY, /* another program has it; tried again when a job listens */
	} state;
	bool is_awaited; /* a job listens, and the person is yet to be told */
	json_t *request; /* the id of the client's, if it waits for this */
};

static struct port *add(struct session *session, const struct forward *forward)
{
	struct port *port = g_new(struct port, 1);

	*port = (struct port){ session, forward->from.port, forward->to.port };
	g_ptr_array_add(session->ports.published, port);
	return port;
}

static GPtrArray *all_of(struct session *session)
{
	const GArray *configured = session->settings->plan->network.published;

	if (!session->ports.published) {
		session->ports.published = g_ptr_array_new_with_free_func(g_free);
		for (size_t i = 0; configured && i < configured->len; i++)
			add(session, &g_array_index(configured, struct forward, i));
	}
	return session->ports.published;
}

static void G_GNUC_PRINTF(2, 3) announce(struct session *session, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *note = g_strdup_printf("[jail: %s]", text);

	if (session->ports.announced++ >= MOST_ANNOUNCED)
		return;
	calls_note(session, note);
	if (session->client.initialized && !session->client.leaving)
		rpc_notify(session->client.rpc, METHOD_NOTICE, json_pack("{s:s}", "text", text));
}

static json_t *describe(const struct port *port)
{
	return json_pack("{s:i, s:i}", "host", port->host, "jail", port->jail);
}

/* `why_not` is null if it is open. */
static void finish(struct port *port, const char *why_not)
{
	struct session *session = port->session;
	json_auto_t *request = g_steal_pointer(&port->request);

	port->state = why_not ? BUSY : OPEN;
	if (port->is_awaited && why_not)
		announce(session, "A job listens on port %d, but it is not published: %s.",
		         port->jail, why_not);
	else if (port->is_awaited)
		announce(session, "A job listens on port %d. Open it at http://localhost:%d/.",
		         port->jail, port->host);
	port->is_awaited = false;
	if (request && why_not) {
		rpc_refuse(session->client.rpc, request, RPC_REFUSED, "%s", why_not);
		g_ptr_array_remove(session->ports.published, port);
	} else if (request) {
		rpc_reply(session->client.rpc, request,
		          json_pack("{s:[o]}", "published", describe(port)));
	}
}

static void on_opened(void *port, json_t *result G_GNUC_UNUSED, const GError *error)
{
	finish(port, error ? error->message : NULL);
}

static void open_port(struct port *port)
{
	struct session *session = port->session;
	json_t *record = session_record(session, "publish");
	g_autoptr(GError) error = NULL;

	port->state = OPENING;
	json_object_set_new(record, "subject", json_sprintf("%d:%d", port->host, port->jail));
	if (!session_log(session, record, &error) ||
	    !(session->links[PROXY].rpc || failure(&error, "the jail has ended; try again")) ||
	    !link_request(&session->links[PROXY], "publish",
	                  json_pack("{s:i, s:i}", "from", port->host, "to", port->jail), on_opened,
	                  port, &error))
		finish(port, error->message);
}

void ports_open(struct session *session)
{
	const GPtrArray *all = all_of(session);

	if (all->len > 0 && !link_open(&session->links[JAIL], NULL)) /* which orders the proxy */
		return;
	for (size_t i = 0; i < all->len; i++)
		if (((struct port *)all->pdata[i])->state == CLOSED)
			open_port(all->pdata[i]);
}

static struct port *find_or_add(struct session *session, const struct forward *forward,
                                GError **error)
{
	const GPtrArray *all = all_of(session);

	for (size_t i = 0; i < all->len; i++) {
		struct port *port = all->pdata[i];

		if (port->host != forward->from.port)
			continue;
		if (port->jail == forward->to.port && port->state != OPENING)
			return port;
		failure(error, "the host's port %d already leads to the jail's %d", port->host,
		        port->jail);
		return NULL;
	}
	if (all->len < MOST_PORTS)
		return add(session, forward);
	failure(error, "%d ports are published, which is the limit", MOST_PORTS);
	return NULL;
}

void ports_publish(struct session *session, const struct request *request)
{
	g_autoptr(GError) error = NULL;
	struct forward forward;
	struct port *port =
		forward_parse(json_get_text(request->params, "publish"), &forward, &error) &&
				link_open(&session->links[JAIL], &error)
			? find_or_add(session, &forward, &error)
			: NULL;

	if (!port)
		return rpc_refuse(session->client.rpc, request->id, RPC_REFUSED, "%s",
		                  error->message);
	port->request = json_incref(request->id);
	if (port->state == OPEN)
		finish(port, NULL);
	else
		open_port(port);
}

void ports_take_listener(void *link, json_t *params)
{
	struct session *session = session_of(link);
	const GPtrArray *all = all_of(session);
	int number = (uint16_t)json_get_integer(params, "port");

	for (size_t i = 0; i < all->len; i++) {
		struct port *port = all->pdata[i];

		if (port->jail != number)
			continue;
		if (session->ports.announced >= MOST_ANNOUNCED)
			return;
		port->is_awaited = true;
		if (port->state == OPEN)
			finish(port, NULL);
		else if (port->state != OPENING)
			open_port(port);
		return;
	}
	if (consent_check(session, NULL))
		announce(
			session,
			"A job listens on port %d in the jail. To open it from outside, type /publish %d in the chat, or start with --publish %d.",
			number, number, number);
	else
		announce(
			session,
			"A job listens on port %d in the jail. network.publish can show it outside.",
			number);
}

json_t *ports_list(const struct session *session)
{
	const GPtrArray *all = session->ports.published;
	json_t *list = json_array();

	for (size_t i = 0; all && i < all->len; i++)
		if (((struct port *)all->pdata[i])->state == OPEN)
			json_array_append_new(list, describe(all->pdata[i]));
	return list;
}

void ports_lose_proxy(struct session *session)
{
	const GPtrArray *all = session->ports.published;

	for (size_t i = all ? all->len : 0; i-- > 0;) {
		struct port *port = all->pdata[i];

		port->is_awaited = false;
		if (port->request)
			finish(port, "the jail has ended; try again");
		else
			port->state = CLOSED;
	}
}

void ports_clear(struct session *session)
{
	ports_lose_proxy(session);
	g_clear_pointer(&session->ports.published, g_ptr_array_unref);
}
