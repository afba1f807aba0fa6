/* Finds the daemon that the flags mean: a private one, or one that is already running. */
#pragma once

#include "agentctl/cli.h"
#include "agentctl/link.h"

/* Each gives a connection on which nothing has been said. */
bool connect_agent(const struct cli *cli, int *fd, GError **error);
bool connect_tools(const struct cli *cli, int *fd, GError **error);

/* A connection to agentd that is past initialize. `service` may be null. */
Link *connect_agent_link(const struct cli *cli, const struct rpc_service *service, void *owner,
                         GError **error);
Link *connect_link(const char *address, GError **error);
/* To the daemon at --socket. If that is agentd, the link has a greeting. */
Link *connect_either(const struct cli *cli, GError **error);
/* workspaces_discover(), for those of this agentd. `folder` may be null. */
GArray *discover_workspaces(const struct cli *cli, const Link *agent, const char *folder);
/* The workspace to use. A service has its own, and the user may be standing in none of them. */
char *choose_workspace(const struct cli *cli, const Link *agent, GError **error);
