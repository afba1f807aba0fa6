#include "agentctl/link.h"

#include "agentctl/interrupt.h"
#include "common/meta_status.h"

enum {
	TICK_MS = 80
};

struct wait {
	const struct waiting *waiting;
	int64_t next_tick;
	int tolerated; /* presses of Ctrl-C */
};

static const struct waiting plain_waiting;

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

static bool wait_once(void *context, sd_event *loop, json_int_t request)
{
	struct wait *wait = context;
	const struct waiting *waiting = wait->waiting;
	bool reads_keys = waiting->reads_keys && *waiting->reads_keys;
	struct pollfd sources[] = { { sd_event_get_fd(loop), POLLIN }, { STDIN_FILENO, POLLIN } };

	if (interrupt_count() > wait->tolerated && (wait->tolerated++ > 0 || !waiting->cancel ||
	                                            !waiting->cancel(waiting->context, request)))
		return false;
	if (waiting->tick && g_get_monotonic_time() >= wait->next_tick) {
		waiting->tick(waiting->context);
		wait->next_tick = g_get_monotonic_time() + TICK_MS * G_TIME_SPAN_MILLISECOND;
	}
	if (sd_event_run(loop, 0) <= 0)
		interrupt_poll(sources, 1 + reads_keys, waiting->tick ? TICK_MS : FOREVER,
		               wait->tolerated);
	if (sources[1].revents)
		wait->next_tick = 0;
	return true;
}

json_t *link_call(Link *link, const char *method, json_t *params, const struct waiting *waiting,
                  GError **error)
{
	struct wait wait = { waiting ?: &plain_waiting };
	GError *why = NULL;

	rpc_set_waiter(link->rpc, wait_once, &wait);

	json_t *result = rpc_call(link->rpc, method, params, &why);

	rpc_set_waiter(link->rpc, NULL, NULL);
	if (g_error_matches(why, RPC_ERROR, RPC_DISCONNECTED)) {
		g_free(why->message);
		why->message = g_strdup_printf("%s closed the connection", link->peer);
	}
	if (why)
		g_propagate_error(error, why);
	return result;
}

static bool wait_plainly(void *context G_GNUC_UNUSED, sd_event *loop, json_int_t request)
{
	return wait_once(&(struct wait){ &plain_waiting }, loop, request);
}

struct asker link_asker(const Link *link)
{
	return (struct asker){ link->loop, wait_plainly };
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
	json_t *params =
		json_pack("{s:s, s:{s:o*}, s:o, s:{s:b}}", "protocolVersion", "2025-11-25",
	                  "capabilities", "elicitation", can_approve ? json_object() : NULL,
	                  "clientInfo", client_info(), "_meta", META_HANG_UP, true);

	if (!(link->greeting = link_call(link, "initialize", params, NULL, error)))
		return false;
	rpc_notify(link->rpc, "notifications/initialized", NULL);
	return true;
}
