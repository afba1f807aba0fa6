#include "agentd/server/client.h"

#include "agentd/server/route.h"
#include "agentd/server/session.h"
#include "common/log.h"
#include "common/meta_acp.h"
#include "common/meta_status.h"
#include "common/socket.h"
#include "common/text.h"

#define LINGER_US (G_USEC_PER_SEC / 20)

static void on_initialize(void *owner, json_t *id, json_t *params)
{
	Client *client = owner;
	const json_t *wishes =
		json_object_get(json_object_get(params, "clientCapabilities"), "session");
	g_auto(GStrv) addresses = settings_workers(client->settings);
	json_t *workers = json_array();

	client->shows_notices = json_is_object(json_object_get(wishes, "notices"));
	for (char **address = addresses; *address; address++)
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

/* Everyone's is for root, and for the user who runs agentd. */
static void on_usage(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	const Client *client = owner;
	uid_t uid = client->user->uid;
	g_autoptr(GError) error = NULL;
	json_t *today = ledger_today(store_ledger(client->server->store),
	                             uid == 0 || uid == getuid() ? NULL : &uid, &error);

	if (today)
		rpc_reply(client->rpc, id,
		          json_pack("{s:o, s:I}", "today", today, "tokens_per_day",
		                    (json_int_t)client->settings->config->agent.tokens_per_day));
	else
		rpc_refuse(client->rpc, id, RPC_INTERNAL_ERROR, "%s", error->message);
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
ROUTED(set_mode, "session/set_mode", TO_OPEN_SESSION)
ROUTED(steer, ACP_STEER, TO_OPEN_SESSION)
ROUTED(call, ACP_CALL, TO_OPEN_SESSION)
ROUTED(rewind, ACP_REWIND, TO_OPEN_SESSION)
ROUTED(model, ACP_MODEL, TO_OPEN_SESSION)
ROUTED(network, ACP_NETWORK, TO_OPEN_SESSION)
ROUTED(status, ACP_STATUS, TO_OPEN_SESSION)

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
	{ "session/set_mode", on_set_mode },
	{ ACP_STEER, on_steer },
	{ ACP_CALL, on_call },
	{ ACP_REWIND, on_rewind },
	{ ACP_MODEL, on_model },
	{ ACP_NETWORK, on_network },
	{ ACP_STATUS, on_status },
	{ ACP_USAGE, on_usage },
	{ "session/cancel", .notification = on_cancel },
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

/* A socket's mode is not enough, since an abstract one has none. */
static bool is_welcome(const Server *server, uid_t uid, GError **error)
{
	const Config *config = server->settings->config;
	int64_t count = 0, limit = config->agent.connections_per_user;

	if (uid != getuid() && uid != 0 && !config->agent.shared)
		return failure(error,
		               "this agentd serves only the user who runs it; see agent.shared");
	for (unsigned i = 0; i < server->clients->len; i++)
		count += ((Client *)server->clients->pdata[i])->user->uid == uid;
	return count < limit ||
	       failure(error,
	               "you have %" PRId64 " connections to agentd already, which is "
	               "agent.connections_per_user",
	               limit);
}

static struct user *acquire_user(Server *server, uid_t uid)
{
	for (unsigned i = 0; i < server->users->len; i++)
		if (((struct user *)server->users->pdata[i])->uid == uid)
			return g_rc_box_acquire(server->users->pdata[i]);

	struct user *user = g_rc_box_new(struct user);

	*user = (struct user){ server->users, uid, .buffers.limit = BUFFER_LIMIT };
	g_ptr_array_add(server->users, user);
	return user;
}

static void forget_user(void *user)
{
	g_ptr_array_remove_fast(((struct user *)user)->all, user);
}

void client_admit(Server *server, int fd)
{
	static const struct rpc_service service = { methods, on_input_ended, on_closed };
	g_autoptr(GError) error = NULL;
	struct ucred peer = { .uid = -1 };

	if (!socket_peer(fd, &peer, &error) || !is_welcome(server, peer.uid, &error)) {
		log_user_event(EVENT_USER_REFUSED, peer.uid, NULL, "refused user %u: %s", peer.uid,
		               error->message);
		rpc_turn_away(fd, error->message);
		close(fd);
		return;
	}

	Client *client = g_rc_box_new(Client);

	*client =
		(Client){ server, settings_ref(server->settings), acquire_user(server, peer.uid) };
	g_ptr_array_add(server->clients, client);
	client->rpc = rpc_new(server->loop, fd, fd, &service, client, &error);
	if (!client->rpc) {
		report("%s", error->message);
		return client_dismiss(client);
	}
	rpc_set_budget(client->rpc, &client->user->buffers);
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
	g_rc_box_release_full(client->user, forget_user);
}

void client_unref(Client *client)
{
	g_rc_box_release_full(client, release);
}
