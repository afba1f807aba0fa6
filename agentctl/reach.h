/* Finds the daemon that the flags mean: a private one, or one that is already running. */
#pragma once

#include "agentctl/invocation.h"
#include "agentctl/link.h"

/* Each gives a connection on which nothing has been said. */
bool reach_agent(const struct invocation *invocation, int *fd, GError **error);
bool reach_tools(const struct invocation *invocation, int *fd, GError **error);

/* A connection to agentd that is past initialize. `service` may be null. */
Link *reach_agent_link(const struct invocation *invocation, const struct rpc_service *service,
                       void *owner, GError **error);
/* The workspace to use. A service has its own, and the user may be standing in none of them. */
char *reach_workspace(const struct invocation *invocation, const Link *agent, GError **error);
