#include "toolworker/host/monitor/handshake.h"

#include "common/meta.h"
#include "common/meta_status.h"
#include "common/text.h"
#include "toolworker/host/monitor/network.h"
#include "toolworker/host/monitor/servers.h"

enum {
	LONGEST_LABEL = 128 /* bytes that name a conversation; more are refused */
};

static json_t *uncached(json_t *result)
{
	json_object_update_new(result,
	                       json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
	return result;
}

static json_t *introduction(const struct session *session)
{
	const Settings *settings = session->settings;
	const Plan *plan = settings->plan;
	g_autofree char *network = network_describe(session);
	g_autofree char *text = g_strdup_printf(
		"These tools run in a jail around the workspace %s%s. Outside it, the system and the "
		"user's programs are read-only, and the rest of the host is not there. ~ and $TMPDIR are "
		"the jail's own: the user does not see what is put there. %s.",
		plan->workspace, plan->read_only ? ", which is read-only" : "", network);

	return json_pack("{s:{s:{}}, s:o, s:{s:o, s:s, s:b}}", "capabilities", "tools",
	                 "instructions", json_from_text(text), "_meta", META_WORKSPACE,
	                 json_from_text(plan->workspace), META_ISOLATION,
	                 settings->config->jail.isolation, META_READ_ONLY, plan->read_only);
}

static void finish_initialize(struct session *session, const struct request *request,
                              json_t *pong G_GNUC_UNUSED, const GError *error)
{
	const char *asked = json_get_text(request->params, "protocolVersion") ?: "";
	const char *const *legacy = WORDS(MCP_LEGACY);

	if (error)
		return rpc_refuse(session->client.rpc, request->id, RPC_INTERNAL_ERROR, "%s",
		                  error->message);

	json_t *result = introduction(session);

	json_object_update_new(result, json_pack("{s:s, s:o}", "protocolVersion",
	                                         g_strv_contains(legacy, asked) ? asked : legacy[0],
	                                         "serverInfo", mcp_server_info()));
	rpc_reply(session->client.rpc, request->id, result);
}

bool handshake_take_claim(struct session *session, json_t *params, GError **error)
{
	struct client *client = &session->client;
	json_t *claimed = meta_of(params, META_UID);
	json_int_t uid = json_integer_value(claimed);

	if (client->initialized || !claimed)
		return true;
	if (!json_is_integer(claimed) || uid != (uid_t)uid)
		return failure(error, META_UID " must be a uid");
	return !client->may_speak_for_others ||
	       person_ask(session->launcher, uid, &client->person, error);
}

void handshake_initialize(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	struct client *client = &session->client;
	const char *conversation = json_as_text(meta_of(params, META_CONVERSATION));

	if (!client->initialized) {
		if (conversation && strlen(conversation) > LONGEST_LABEL)
			return rpc_refuse(client->rpc, id, RPC_INVALID_PARAMS,
			                  META_CONVERSATION " is over %d bytes", LONGEST_LABEL);
		client->conversation = g_strdup(conversation);
		client->capabilities = json_incref(json_object_get(params, "capabilities"));
		client->hangs_up = json_is_true(meta_of(params, META_HANG_UP));
		client->initialized = true;
		servers_take_named(session, meta_of(params, META_SERVERS));
	}
	if (session->jail.is_early)
		return finish_initialize(session, &(struct request){ id, params }, NULL, NULL);
	session_order_ahead(session);
	session_relay(session, JAIL, "ping", NULL, &(struct request){ id, params },
	              finish_initialize);
}

void handshake_discover(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;

	if (!client_check_revision(&session->client, id, params))
		return;

	json_t *result = uncached(introduction(session));

	json_object_set_new(result, "supportedVersions", mcp_versions());
	client_reply(&session->client, id, params, result);
}

void handshake_access(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	const struct session *session = owner;
	const struct person *person = &session->client.person;

	rpc_reply(session->client.rpc, id,
	          json_pack("{s:o, s:b, s:b}", "workspace",
	                    json_from_text(session->settings->plan->workspace), "may_use",
	                    person->may_use, "may_audit", person->may_audit));
}

void handshake_ping(void *owner, json_t *id, json_t *params)
{
	client_reply(&((struct session *)owner)->client, id, params, json_object());
}

void handshake_list_tools(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;

	if (!client_check_revision(&session->client, id, params) ||
	    !servers_admit_list(session, id, params, handshake_list_tools))
		return;

	json_t *result = json_pack("{s:O}", "tools", catalogue_definitions(session->catalogue));

	if (session->servers.notices)
		json_object_set_new(result, "_meta",
		                    json_pack("{s:o}", META_NOTICES,
		                              g_steal_pointer(&session->servers.notices)));
	client_reply(&session->client, id, params,
	             mcp_is_modern(params) ? uncached(result) : result);
}
