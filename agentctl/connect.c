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
			"the service is not running (with systemd, see `systemctl status agentd.socket`)");
	return false;
}

Link *connect_link(const char *address, GError **error)
{
	int fd = -1;

	return connect_to(address, &fd, error) ? link_new(address, fd, NULL, NULL, error) : NULL;
}

/* Only a toolworker answers a ping. */
Link *connect_either(const struct cli *cli, GError **error)
{
	g_autoptr(GError) why = NULL;
	g_autoptr(Link) link = connect_link(cli->socket, &why);
	json_auto_t *pong = link ? link_call(link, "ping", NULL, NULL, &why) : NULL;

	if (pong)
		return g_steal_pointer(&link);
	if (link && g_error_matches(why, RPC_ERROR, RPC_METHOD_NOT_FOUND))
		return link_greet_agent(link, error) ? g_steal_pointer(&link) : NULL;
	g_propagate_error(error, g_steal_pointer(&why));
	return NULL;
}

GArray *discover_workspaces(const struct cli *cli, const Link *agent, const char *folder)
{
	g_autoptr(GPtrArray) addresses = g_ptr_array_new_with_free_func(g_free);
	struct asker asker = link_asker(agent);
	json_t *address;
	size_t i;

	json_array_foreach (meta_get(agent->greeting, ACP_META_WORKERS), i, address)
		g_ptr_array_add(addresses, g_strdup(json_as_text(address) ?: ""));
	if (text_equal(cli->socket, SYSTEM_SOCKET))
		workspaces_add_configured(addresses);
	g_ptr_array_add(addresses, NULL);
	return workspaces_discover(&asker, (char **)addresses->pdata, folder);
}

struct choice {
	const struct cli *cli;
	struct asker asker;
	GArray *all;
	bool for_tools; /* which serve an auditor too */
};

static bool is_open(const struct choice *choice, const struct served *served)
{
	return served->may_use || (choice->for_tools && served->may_audit);
}

static bool find_meant(const struct choice *choice, const struct served **meant, GError **error)
{
	const struct cli *cli = choice->cli;

	for (unsigned i = 0; cli->workspace_named && i < choice->all->len; i++) {
		const struct served *named = &g_array_index(choice->all, struct served, i);
		g_autofree char *name = workspace_name(named->address);

		if (!text_equal(name, cli->workspace_named))
			continue;
		workspaces_nearest(choice->all, cli->workspace, meant, NULL);
		if (*meant && *meant != named && g_file_test(cli->workspace, G_FILE_TEST_IS_DIR))
			return misuse(error,
			              "%s names both a workspace and a folder here, which is in "
			              "another; give --workspace the whole path",
			              name);
		*meant = named;
		return true;
	}
	return workspaces_nearest(choice->all, cli->workspace, meant, error);
}

/* For a user who stands in none. Whatever is down could be the one that they mean. */
static const struct served *only_one(const struct choice *choice)
{
	const struct served *only = NULL;

	for (unsigned i = 0; i < choice->all->len; i++) {
		const struct served *served = &g_array_index(choice->all, struct served, i);

		if (served->down ||
		    (served->may_use && only && !text_equal(only->workspace, served->workspace)))
			return NULL;
		if (served->may_use || choice->all->len == 1)
			only = served;
	}
	return only;
}

static void offer_all(const struct choice *choice, GError **error)
{
	g_autoptr(GString) open = g_string_new(NULL), problems = g_string_new(NULL);

	for (unsigned i = 0; i < choice->all->len; i++) {
		const struct served *served = &g_array_index(choice->all, struct served, i);

		if (is_open(choice, served))
			g_string_append_printf(open, ", %s", served->workspace);
	}
	for (unsigned i = 0; i < choice->all->len; i++) {
		const struct served *served = &g_array_index(choice->all, struct served, i);
		g_autofree char *problem = served->down || open->len == 0
		                                   ? workspace_problem(&choice->asker, served)
		                                   : NULL;

		if (problem)
			g_string_append_printf(problems, "; %s", problem);
	}
	if (open->len)
		failure(error,
		        "%s is in no workspace that you may use; give --workspace one of: %s%s",
		        choice->cli->workspace, open->str + strlen(", "), problems->str);
	else
		failure(error, "%s",
		        problems->len ? problems->str + strlen("; ") : "agentd knows no workspace");
}

/* Gives the toolworker's address if `for_tools`, and otherwise its workspace. */
static char *choose(const struct cli *cli, const Link *agent, bool for_tools, GError **error)
{
	g_autoptr(GArray) all =
		discover_workspaces(cli, agent, cli->workspace_named ? NULL : cli->workspace);
	const struct choice choice = { cli, link_asker(agent), all, for_tools };
	const struct served *chosen;

	if (!find_meant(&choice, &chosen, error))
		return NULL;
	if (!chosen && !cli->workspace_named) {
		chosen = only_one(&choice);
		if (chosen && chosen->may_use && cli->socket && isatty(STDERR_FILENO))
			report("working in %s, since this folder is in no workspace",
			       chosen->workspace);
	}
	if (!chosen) {
		offer_all(&choice, error);
		return NULL;
	}
	/* A toolworker words its own refusal, to suit the request. */
	if (for_tools ? !chosen->down : chosen->may_use)
		return g_strdup(for_tools ? chosen->address : chosen->workspace);

	g_autofree char *problem = workspace_problem(&choice.asker, chosen);

	failure(error, "%s", problem);
	return NULL;
}

char *choose_workspace(const struct cli *cli, const Link *agent, GError **error)
{
	return cli->socket || cli->remote ? choose(cli, agent, false, error)
	                                  : g_strdup(cli->workspace);
}

static char *toolworker_address(const struct cli *cli, GError **error)
{
	g_autoptr(Link) link = connect_either(cli, error);

	if (!link)
		return NULL;
	return link->greeting ? choose(cli, link, true, error) : g_strdup(cli->socket);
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
