#include "agentctl/link.h"

#include "agentctl/interrupt.h"

enum {
	TICK_MS = 80
};

struct reply {
	json_t *result;
	GError *error;
};

Link *link_new(const char *peer, int fd, const struct rpc_service *service, void *owner,
               GError **error)
{
	g_autoptr(Link) link = g_new0(Link, 1);
	int r = sd_event_new(&link->loop);

	link->peer = peer;
	if (r < 0) {
		close(fd);
		failure(error, "cannot make an event loop: %s", g_strerror(-r));
		return NULL;
	}
	link->rpc = rpc_new(link->loop, fd, fd, service, owner, error);
	return link->rpc ? g_steal_pointer(&link) : NULL;
}

void link_free(Link *link)
{
	g_clear_pointer(&link->rpc, rpc_free);
	sd_event_unref(link->loop);
	json_decref(link->greeting);
	g_free(link);
}

static void keep_reply(void *reply, json_t *result, const GError *error)
{
	*(struct reply *)reply =
		(struct reply){ json_incref(result), error ? g_error_copy(error) : NULL };
}

/* Returns false if the user would wait no longer. */
static bool await(Link *link, json_int_t id, const struct reply *reply,
                  const struct waiting *waiting)
{
	struct pollfd events = { sd_event_get_fd(link->loop), POLLIN };
	int64_t next_tick = 0;
	int tolerated = 0;

	while (!reply->result && !reply->error) {
		if (interrupt_count() > tolerated &&
		    (tolerated++ > 0 || !waiting->cancel || !waiting->cancel(waiting->context, id)))
			return false;
		if (waiting->tick && g_get_monotonic_time() >= next_tick) {
			waiting->tick(waiting->context);
			next_tick = g_get_monotonic_time() + TICK_MS * G_TIME_SPAN_MILLISECOND;
		}
		if (sd_event_run(link->loop, 0) <= 0)
			interrupt_poll(&events, 1, waiting->tick ? TICK_MS : FOREVER, tolerated);
	}
	return true;
}

json_t *link_call(Link *link, const char *method, json_t *params, const struct waiting *waiting,
                  GError **error)
{
	struct reply reply = { 0 };
	json_int_t id = rpc_request(link->rpc, method, params, keep_reply, &reply);

	if (id && !await(link, id, &reply, waiting ?: &(struct waiting){ 0 })) {
		rpc_forget(link->rpc, id);
		set_failure(error, EINTR, "interrupted");
	} else if (!id || g_error_matches(reply.error, RPC_ERROR, RPC_DISCONNECTED)) {
		g_set_error(error, RPC_ERROR, RPC_DISCONNECTED, "%s closed the connection",
		            link->peer);
	} else if (reply.error) {
		g_propagate_error(error, g_steal_pointer(&reply.error));
	}
	g_clear_error(&reply.error);
	return reply.result;
}

static json_t *client_info(void)
{
	return json_pack("{s:s, s:s}", "name", "agentctl", "version", AGENTD_VERSION);
}

bool link_greet_agent(Link *link, GError **error)
{
	json_t *params = json_pack("{s:i, s:{}, s:o}", "protocolVersion", 1, "clientCapabilities",
	                           "clientInfo", client_info());

	return (link->greeting = link_call(link, "initialize", params, NULL, error));
}

bool link_greet_tools(Link *link, bool can_approve, GError **error)
{
	json_t *params = json_pack("{s:s, s:{s:o*}, s:o}", "protocolVersion", "2025-11-25",
	                           "capabilities", "elicitation",
	                           can_approve ? json_object() : NULL, "clientInfo", client_info());

	if (!(link->greeting = link_call(link, "initialize", params, NULL, error)))
		return false;
	rpc_notify(link->rpc, "notifications/initialized", NULL);
	return true;
}

json_t *meta_get(const json_t *message, const char *key)
{
	return json_object_get(json_object_get(message, "_meta"), key);
}
