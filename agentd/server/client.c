#include "agentd/server/client.h"

#include "agentd/server/route.h"
#include "agentd/server/session.h"
#include "common/meta_acp.h"
#include "common/socket.h"
#include "common/text.h"

#define LINGER_US (G_USEC_PER_SEC / 20)

enum {
	/* Of one user's refused connections, this many are kept open to be told why. */
	REFUSED_LIMIT = 16
};

static void on_initialize(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	Client *client = owner;
	json_t *workers = json_array();

	for (char **address = client->settings->workers; *address; address++)
		json_array_append_new(workers, json_from_text(*address));

	json_t *capabilities =
		json_pack("{s:b, s:{s:b, s:b}, s:{s:{}, s:{}, s:{}, s:{}}}", "loadSession", true,
	                  "promptCapabilities", "image", true, "embeddedContext", true,
	                  "sessionCapabilities", "list", "resume", "close", "delete");

	rpc_reply(client->rpc, id,
	          json_pack("{s:i, s:o, s:[], s:{s:s, s:s}, s:{s:o}}", "protocolVersion", 1,
	                    "agentCapabilities", capabilities, "authMethods", "agentInfo", "name",
	                    "agentd", "version", AGENTD_VERSION, "_meta", ACP_META_WORKERS,
	                    workers));
}

#define ROUTED(name, ...) \
	static void on_##name(void *client, json_t *id, json_t *params) \
	{ \
		static const struct routing routing = { __VA_ARGS__ }; \
		route_request(client, &routing, id, params); \
	}

ROUTED(new, "session/new", TO_NEW_SESSION)
ROUTED(list, "session/list", TO_NEW_SESSION, .is_last = true)
ROUTED(load, "session/load", TO_ANY_SESSION)
ROUTED(resume, "session/resume", TO_ANY_SESSION)
ROUTED(delete, "session/delete", TO_ANY_SESSION, .is_last = true)
ROUTED(close, "session/close", TO_OPEN_SESSION, .is_last = true)
ROUTED(prompt, "session/prompt", TO_OPEN_SESSION)
ROUTED(compact, ACP_COMPACT, TO_OPEN_SESSION)
ROUTED(note, ACP_NOTE, TO_OPEN_SESSION)

static void on_cancel(void *client, json_t *params)
{
	route_cancel(client, json_get_text(params, "sessionId"));
}

static const struct rpc_method methods[] = {
	{ "initialize", on_initialize },
	{ "session/new", on_new },
	{ "session/list", on_list },
	{ "session/load", on_load },
	{ "session/resume", on_resume },
	{ "session/delete", on_delete },
	{ "session/close", on_close },
	{ "session/prompt", on_prompt },
	{ ACP_COMPACT, on_compact },
	{ ACP_NOTE, on_note },
	{ "session/cancel", .notification = on_cancel },
	{ 0 },
};

static void on_unwelcome(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	Client *client = owner;

	rpc_refuse(client->rpc, id, RPC_REFUSED, "%s", client->refusal);
	client_dismiss(client);
}

static const struct rpc_method refusing_methods[] = {
	{ "initialize", on_unwelcome },
	{ 0 },
};

static void on_closed(void *client, const char *why G_GNUC_UNUSED)
{
	client_dismiss(client);
}

static int on_lingered(sd_event_source *timer, uint64_t now G_GNUC_UNUSED, void *data)
{
	Client *client = data;

	if (routes_are_busy(client) || rpc_backlog(client->rpc) > 0) {
		sd_event_source_set_time_relative(timer, LINGER_US);
		return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
	}
	client_dismiss(client);
	return 0;
}

/* A script may close its input and still want its answers. */
static void on_input_ended(void *owner)
{
	Client *client = owner;

	if (sd_event_add_time_relative(client->server->loop, &client->linger, CLOCK_MONOTONIC, 0, 1,
	                               on_lingered, client) < 0)
		client_dismiss(client);
}

static unsigned count_clients(const Server *server, uid_t uid, bool refused)
{
	unsigned count = 0;

	for (unsigned i = 0; i < server->clients->len; i++) {
		const Client *client = server->clients->pdata[i];

		count += client->uid == uid && (client->refusal != NULL) == refused;
	}
	return count;
}

/* A socket's mode is not enough, since an abstract one has none. */
static char *find_refusal(const Server *server, uid_t uid)
{
	const Config *config = server->settings->config;
	int64_t limit = config_number(config, "agent.connections_per_user");

	if (uid != getuid() && uid != 0 && !config_flag(config, "agent.shared"))
		return g_strdup("this agentd serves only the user who runs it; see agent.shared");
	if (count_clients(server, uid, false) >= limit)
		return g_strdup_printf("you have %" PRId64
		                       " connections to agentd already, which is "
		                       "agent.connections_per_user",
		                       limit);
	return NULL;
}

bool client_admit(Server *server, int taken, GError **error)
{
	static const struct rpc_service welcoming = { methods, on_input_ended, on_closed };
	static const struct rpc_service refusing = { refusing_methods, .closed = on_closed };
	auto_fd int fd = taken;
	struct ucred peer;

	if (!socket_peer(fd, &peer, error))
		return false;

	g_autofree char *refusal = find_refusal(server, peer.uid);

	if (refusal && count_clients(server, peer.uid, true) >= REFUSED_LIMIT)
		return true;

	Client *client = g_rc_box_new(Client);

	*client = (Client){ server, settings_ref(server->settings), peer.uid,
		            .refusal = g_strdup(refusal) };
	client->rpc = rpc_new(server->loop, taken, g_steal_fd(&fd),
	                      refusal ? &refusing : &welcoming, client, error);
	if (!client->rpc) {
		client_unref(client);
		return false;
	}
	g_ptr_array_add(server->clients, client);
	return true;
}

void client_dismiss(Client *client)
{
	if (!g_ptr_array_remove_fast(client->server->clients, client))
		return;
	client->linger = sd_event_source_disable_unref(client->linger);
	routes_end(client);
	client_unref(client);
}

Client *client_ref(Client *client)
{
	return g_rc_box_acquire(client);
}

static void release(void *data)
{
	Client *client = data;

	g_clear_pointer(&client->rpc, rpc_free);
	settings_unref(client->settings);
	g_free(client->refusal);
}

void client_unref(Client *client)
{
	g_rc_box_release_full(client, release);
}
