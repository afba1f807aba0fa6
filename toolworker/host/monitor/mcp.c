#include "toolworker/host/monitor/mcp.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/checkpoints.h"
#include "toolworker/host/monitor/jail_link.h"

#define MODERN "2026-07-28"
#define STANDARD(name) "io.modelcontextprotocol/" name

enum {
	UNSUPPORTED_VERSION = -32022,
	LONGEST_LABEL = 128
};

static const char *const legacy[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05",
	                              NULL };

static json_t *meta(json_t *params, const char *key)
{
	return json_object_get(json_object_get(params, "_meta"), key);
}

static json_t *server_info(void)
{
	return json_pack("{s:s, s:s}", "name", "toolworker", "version", AGENTD_VERSION);
}

static json_t *all_versions(void)
{
	json_t *versions = json_pack("[s]", MODERN);

	for (const char *const *version = legacy; *version; version++)
		json_array_append_new(versions, json_string(*version));
	return versions;
}

bool mcp_is_modern(json_t *params)
{
	return meta(params, STANDARD("protocolVersion")) != NULL;
}

bool mcp_accepts(struct session *session, json_t *id, json_t *params)
{
	json_t *version = meta(params, STANDARD("protocolVersion"));

	if (version && !text_equal(json_as_text(version), MODERN))
		rpc_reply_error(session->client, id,
		                json_pack("{s:i, s:s, s:{s:o, s:O}}", "code", UNSUPPORTED_VERSION,
		                          "message", "Unsupported protocol version", "data",
		                          "supported", all_versions(), "requested", version));
	else if (version && !json_is_object(meta(params, STANDARD("clientCapabilities"))))
		rpc_refuse(session->client, id, RPC_INVALID_PARAMS, "_meta lacks %s",
		           STANDARD("clientCapabilities"));
	else
		return true;
	return false;
}

/* An empty capability means forms; one that lists only `url` does not. */
static bool shows_forms(json_t *capabilities)
{
	json_t *modes = json_object_get(capabilities, "elicitation");

	return json_is_object(modes) &&
	       (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

bool mcp_can_elicit(const struct session *session, json_t *params)
{
	return mcp_is_modern(params) ? shows_forms(meta(params, STANDARD("clientCapabilities")))
	                             : session->can_elicit;
}

void mcp_reply(struct session *session, json_t *id, json_t *params, json_t *result)
{
	if (mcp_is_modern(params)) {
		json_object_update_missing_new(
			result, json_pack("{s:s, s:{}}", "resultType", "complete", "_meta"));
		json_object_set_new(json_object_get(result, "_meta"), STANDARD("serverInfo"),
		                    server_info());
	}
	rpc_reply(session->client, id, result);
}

static json_t *uncached(json_t *result)
{
	json_object_update_new(result,
	                       json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
	return result;
}

static json_t *introduction(const Settings *settings)
{
	const Plan *plan = settings->plan;
	g_autofree char *hosts = g_strjoinv(", ", (char **)settings->config->network.allow);
	g_autofree char *text = g_strdup_printf(
		"These tools run in a jail around the workspace %s%s. Outside it only system folders "
		"are visible, and they are read-only. %s%s.",
		plan->workspace, plan->read_only ? ", which is read-only" : "",
		*hosts ? "The network reaches only " : "There is no network", hosts);

	return json_pack("{s:{s:{}}, s:o, s:{s:o, s:s}}", "capabilities", "tools", "instructions",
	                 json_from_text(text), "_meta", META_WORKSPACE,
	                 json_from_text(plan->workspace), META_ISOLATION,
	                 settings->config->jail.isolation);
}

static void finish_initialize(struct session *session, json_t *id, json_t *params,
                              const char *failure)
{
	const char *asked = json_get_text(params, "protocolVersion") ?: "";

	if (failure)
		return rpc_refuse(session->client, id, RPC_INTERNAL_ERROR, "%s", failure);

	json_t *result = introduction(session->settings);

	json_object_update_new(result, json_pack("{s:s, s:o}", "protocolVersion",
	                                         g_strv_contains(legacy, asked) ? asked : legacy[0],
	                                         "serverInfo", server_info()));
	rpc_reply(session->client, id, result);
}

/* Only agentd's word counts, and only once. */
static bool take_claims(struct session *session, json_t *params, GError **error)
{
	const char *conversation = json_as_text(meta(params, META_CONVERSATION));
	json_t *claimed = meta(params, META_UID);
	json_int_t uid = json_integer_value(claimed);

	if (session->initialized)
		return true;
	if (conversation && strlen(conversation) > LONGEST_LABEL)
		return failure(error, META_CONVERSATION " is over %d bytes", LONGEST_LABEL);
	if (claimed && (!json_is_integer(claimed) || uid != (uid_t)uid))
		return failure(error, META_UID " must be a uid");
	if (claimed && session->may_speak_for_others &&
	    !person_ask(session->launcher, uid, &session->person, error))
		return false;
	session->conversation = g_strdup(conversation);
	session->can_elicit = shows_forms(json_object_get(params, "capabilities"));
	return session->initialized = true;
}

void mcp_initialize(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	g_autoptr(GError) error = NULL;

	if (!take_claims(session, params, &error))
		rpc_refuse(session->client, id, RPC_INVALID_PARAMS, "%s", error->message);
	else if (session_admits(session, id)) {
		jail_await(session, id, params, finish_initialize);
		checkpoints_prepare(session);
	}
}

void mcp_discover(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;

	if (!mcp_accepts(session, id, params) || !session_admits(session, id))
		return;

	json_t *result = uncached(introduction(session->settings));

	json_object_set_new(result, "supportedVersions", all_versions());
	mcp_reply(session, id, params, result);
}

void mcp_ping(void *owner, json_t *id, json_t *params)
{
	mcp_reply(owner, id, params, json_object());
}

void mcp_list_tools(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;

	if (!mcp_accepts(session, id, params) || !session_admits(session, id))
		return;

	json_t *result =
		json_pack("{s:O}", "tools", dispatcher_definitions(session->settings->dispatcher));

	mcp_reply(session, id, params, mcp_is_modern(params) ? uncached(result) : result);
}
