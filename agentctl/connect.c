#include "agentctl/connect.h"

#include "agentctl/daemons.h"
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

/* The innermost that holds our folder, or else the only one, unless the user named another. */
static const struct served *choose(const struct cli *cli, const GArray *all, GError **error)
{
	const struct served *nearest = workspaces_nearest(all, cli->workspace), *last = NULL;
	g_autoptr(GString) usable = g_string_new(NULL), refusals = g_string_new(NULL);
	int count = 0;

	for (unsigned i = 0; i < all->len; i++) {
		const struct served *served = &g_array_index(all, struct served, i);

		if (served->problem) {
			g_string_append_printf(refusals, "; %s", served->problem->message);
		} else if (!last || !text_equal(last->workspace, served->workspace)) {
			g_string_append_printf(usable, "%s%s", count++ ? ", " : "",
			                       served->workspace);
			last = served;
		}
	}
	if (nearest || (count == 1 && !cli->workspace_named))
		return nearest ?: last;
	if (count == 0)
		failure(error, "%s",
		        refusals->len ? refusals->str + strlen("; ") : "agentd knows no workspace");
	else
		failure(error,
		        "%s is in no workspace that you may use; give --workspace one of: %s%s",
		        cli->workspace, usable->str, refusals->str);
	return NULL;
}

char *choose_workspace(const struct cli *cli, const Link *agent, GError **error)
{
	if (!cli->socket && !cli->remote)
		return g_strdup(cli->workspace);

	g_autoptr(GArray) all = link_discover(agent, cli->workspace);
	const struct served *chosen = choose(cli, all, error);

	return chosen ? g_strdup(chosen->workspace) : NULL;
}

static char *toolworker_behind(Link *agent, const struct cli *cli, GError **error)
{
	if (!link_greet_agent(agent, error))
		return NULL;

	json_t *workers = meta_get(agent->greeting, ACP_META_WORKERS);

	/* An auditor may read its log, and yet not be told of its workspace. */
	if (json_array_size(workers) == 1 && !cli->workspace_named)
		return g_strdup(json_as_text(json_array_get(workers, 0)) ?: "");

	g_autoptr(GArray) all = link_discover(agent, cli->workspace);
	const struct served *chosen = choose(cli, all, error);

	return chosen ? g_strdup(chosen->address) : NULL;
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
