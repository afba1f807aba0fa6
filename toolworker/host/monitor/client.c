#include "toolworker/host/monitor/client.h"

#include "common/text.h"

#define STANDARD(name) "io.modelcontextprotocol/" name

enum {
	UNSUPPORTED_VERSION = -32022
};

json_t *meta_of(json_t *params, const char *key)
{
	return json_object_get(json_object_get(params, "_meta"), key);
}

bool mcp_is_modern(json_t *params)
{
	return meta_of(params, STANDARD("protocolVersion")) != NULL;
}

json_t *mcp_versions(void)
{
	json_t *versions = json_array();

	for (const char *const *version = WORDS(MCP_MODERN, MCP_LEGACY); *version; version++)
		json_array_append_new(versions, json_string(*version));
	return versions;
}

json_t *mcp_server_info(void)
{
	return json_pack("{s:s, s:s}", "name", "toolworker", "version", AGENTD_VERSION);
}

bool client_check_revision(struct client *client, json_t *id, json_t *params)
{
	json_t *version = meta_of(params, STANDARD("protocolVersion"));

	if (version && !text_equal(json_as_text(version), MCP_MODERN))
		rpc_reply_error(client->rpc, id,
		                json_pack("{s:i, s:s, s:{s:o, s:O}}", "code", UNSUPPORTED_VERSION,
		                          "message", "Unsupported protocol version", "data",
		                          "supported", mcp_versions(), "requested", version));
	else if (version && !json_is_object(meta_of(params, STANDARD("clientCapabilities"))))
		rpc_refuse(client->rpc, id, RPC_INVALID_PARAMS, "_meta lacks %s",
		           STANDARD("clientCapabilities"));
	else
		return true;
	return false;
}

/* An empty capability means forms; one that lists only `url` does not. */
bool client_shows_forms(const struct client *client, json_t *params)
{
	json_t *modes = json_object_get(mcp_is_modern(params)
	                                        ? meta_of(params, STANDARD("clientCapabilities"))
	                                        : client->capabilities,
	                                "elicitation");

	return json_is_object(modes) &&
	       (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

void client_reply(struct client *client, json_t *id, json_t *params, json_t *result)
{
	if (mcp_is_modern(params)) {
		json_object_update_missing_new(
			result, json_pack("{s:s, s:{}}", "resultType", "complete", "_meta"));
		json_object_set_new(json_object_get(result, "_meta"), STANDARD("serverInfo"),
		                    mcp_server_info());
	}
	rpc_reply(client->rpc, id, result);
}
