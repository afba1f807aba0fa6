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
/* The workspace to use. A service has its own, and the user may be standing in none of them. */
char *choose_workspace(const struct cli *cli, const Link *agent, GError **error);
