#include "agentctl/connect.h"

#include "agentctl/daemons.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/socket.h"
#include "common/text.h"

static bool connect_to(const char *address, int *fd, GError **error)
{
	if (socket_connect(address, fd, error))
		return true;
	if (text_equal(address, SYSTEM_SOCKET))
		failure_within(
			error,
			"cannot connect to the service (see `systemctl status agentd.socket`)");
	return false;
}

static Link *open_link(const char *address, GError **error)
{
	int fd = -1;

	return connect_to(address, &fd, error) ? link_new(address, fd, NULL, NULL, error) : NULL;
}

static char *workspace_served_at(const char *address, GError **error)
{
	g_autoptr(Link) link = open_link(address, error);

	if (!link || !link_greet_tools(link, false, error))
		return NULL;

	const char *workspace = json_as_text(meta_get(link->greeting, META_WORKSPACE));

	if (!workspace)
		failure(error, "%s does not say which workspace it serves", address);
	return g_strdup(workspace);
}

/* Maps each workspace that this user may use to its address, and says why not the others. */
static json_t *usable_workers(const json_t *greeting, GString *refusals)
{
	json_t *usable = json_object(), *address;
	size_t i;

	json_array_foreach (meta_get(greeting, ACP_META_WORKERS), i, address) {
		g_autoptr(GError) why = NULL;
		g_autofree char *workspace = workspace_served_at(json_as_text(address) ?: "", &why);

		if (workspace)
			json_object_set(usable, workspace, address);
		else
			g_string_append_printf(refusals, "%s%s", refusals->len ? "; " : "",
			                       why->message);
	}
	return usable;
}

/* The innermost that holds ours, or else the only one, unless the user named another. */
static const char *choose(const struct cli *cli, json_t *usable, const GString *refusals,
                          GError **error)
{
	g_autoptr(GString) all = g_string_new(NULL);
	const char *workspace, *chosen = NULL;
	json_t *address;

	json_object_foreach (usable, workspace, address) {
		g_string_append_printf(all, "%s%s", all->len ? ", " : "", workspace);
		if (path_is_within(cli->workspace, workspace) &&
		    (!chosen || path_is_within(workspace, chosen)))
			chosen = workspace;
	}
	if (!chosen && !cli->workspace_named && json_object_size(usable) == 1)
		chosen = json_object_iter_key(json_object_iter(usable));
	if (!all->len)
		failure(error, "%s", refusals->len ? refusals->str : "agentd knows no workspace");
	else if (!chosen)
		failure(error,
		        "%s is in no workspace that you may use; give --workspace one of: %s%s%s",
		        cli->workspace, all->str, refusals->len ? "; " : "", refusals->str);
	return chosen;
}

char *choose_workspace(const struct cli *cli, const Link *agent, GError **error)
{
	if (!cli->socket)
		return g_strdup(cli->workspace);

	g_autoptr(GString) refusals = g_string_new(NULL);
	json_auto_t *usable = usable_workers(agent->greeting, refusals);

	return g_strdup(choose(cli, usable, refusals, error));
}

static char *toolworker_behind(Link *agent, const struct cli *cli, GError **error)
{
	if (!link_greet_agent(agent, error))
		return NULL;

	json_t *workers = meta_get(agent->greeting, ACP_META_WORKERS);

	/* Asking a toolworker for its workspace builds a jail, and `doctor` must work without. */
	if (json_array_size(workers) == 1 && !cli->workspace_named)
		return g_strdup(json_as_text(json_array_get(workers, 0)) ?: "");

	g_autoptr(GString) refusals = g_string_new(NULL);
	json_auto_t *usable = usable_workers(agent->greeting, refusals);
	const char *workspace = choose(cli, usable, refusals, error);

	return workspace ? g_strdup(json_get_text(usable, workspace)) : NULL;
}

/* The socket is a toolworker's or agentd's, and only a toolworker answers a ping. */
static char *toolworker_address(const struct cli *cli, GError **error)
{
	g_autoptr(GError) why = NULL;
	g_autoptr(Link) link = open_link(cli->socket, &why);
	json_auto_t *pong = link ? link_call(link, "ping", NULL, NULL, &why) : NULL;

	if (pong)
		return g_strdup(cli->socket);
	if (link && g_error_matches(why, RPC_ERROR, RPC_METHOD_NOT_FOUND))
		return toolworker_behind(link, cli, error);
	g_propagate_error(error, g_steal_pointer(&why));
	return NULL;
}

bool connect_tools(const struct cli *cli, int *fd, GError **error)
{
	if (!cli->socket)
		return daemons_connect_tools(cli, fd, error);

	g_autofree char *address = toolworker_address(cli, error);

	return address && socket_connect(address, fd, error);
}

bool connect_agent(const struct cli *cli, int *fd, GError **error)
{
	return cli->socket ? connect_to(cli->socket, fd, error)
	                   : daemons_connect_agent(cli, fd, error);
}

Link *connect_agent_link(const struct cli *cli, const struct rpc_service *service, void *owner,
                         GError **error)
{
	auto_fd int fd = -1;

	if (!connect_agent(cli, &fd, error))
		return NULL;

	g_autoptr(Link) link = link_new("agentd", g_steal_fd(&fd), service, owner, error);

	if (!link || !link_greet_agent(link, error))
		return NULL;
	if (json_object_get(link->greeting, "agentCapabilities"))
		return g_steal_pointer(&link);
	misuse(error, "a conversation needs agentd's socket, not a toolworker's");
	return NULL;
}
