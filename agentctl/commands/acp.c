#include "agentctl/command.h"
#include "agentctl/connect.h"
#include "agentctl/daemons.h"
#include "agentctl/relay.h"
#include "common/files.h"
#include "common/meta_acp.h"
#include "common/text.h"

/* ACP wants a session's cwd used, wherever the editor happened to start us. */
static bool name_toolworker(const struct cli *cli, json_t *request, GError **error)
{
	json_t *params = json_object_get(request, "params");

	if (!g_strv_contains(WORDS("session/new", "session/load", "session/resume"),
	                     json_get_text(request, "method") ?: "") ||
	    !json_is_object(params))
		return true;

	const char *cwd =
		json_object_get(params, "cwd") ? json_get_text(params, "cwd") : cli->workspace;

	if (!cwd || !g_path_is_absolute(cwd)) /* which agentd refuses */
		return true;

	g_autofree char *workspace = path_resolve(cwd);
	const char *address = daemons_serve_workspace(cli, workspace, error);

	if (!address)
		return false;
	if (!json_is_object(json_object_get(params, "_meta")))
		json_object_set_new(params, "_meta", json_object());
	json_object_set_new(json_object_get(params, "_meta"), ACP_META_WORKER,
	                    json_string(address));
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	cli->jailless = !cli->socket && !cli->remote && !cli->workspace_named;
	return relay(cli, connect_agent, cli->jailless ? name_toolworker : NULL, error);
}

const struct command acp_command = {
	.name = "acp",
	.summary = "Serve the agent on stdio, for an editor",
	.run = run,
};
