/* Private daemons: children of this agentctl, which leave no file and do not outlive it. */
#pragma once

#include "agentctl/cli.h"

/* Each gives a new connection, and starts only what it needs and is not yet running. */
bool daemons_connect_agent(const struct cli *cli, int *fd, GError **error);
bool daemons_connect_tools(const struct cli *cli, int *fd, GError **error);
/* The address of a further toolworker, for this folder. It lasts until daemons_stop(). */
const char *daemons_serve_workspace(const struct cli *cli, const char *workspace, GError **error);

/* Returns once they have all exited. Close every connection first. */
void daemons_stop(void);
/* Whether one of those stopped had exited with EXIT_USAGE, saying why on stderr. */
bool daemons_refused_to_start(void);
