/* Finds the daemon that the flags mean: a private one, or one that is already running. */
#pragma once

#include "agentctl/invocation.h"
#include "agentctl/link.h"

/* Each gives a connection on which nothing has been said. */
bool reach_agent(const struct invocation *invocation, int *fd, GError **error);
bool reach_tools(const struct invocation *invocation, int *fd, GError **error);

/* The workspace to use among those of a running agentd, given its answer to initialize. */
char *reach_workspace(const struct invocation *invocation, const json_t *greeting, GError **error);
