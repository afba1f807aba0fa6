/* Putting one request to every workspace of a running daemon. */
#pragma once

#include "agentctl/cli.h"
#include "common/json.h"

/* Gives {workspaces}, and with `usage`, what agentd says of today's tokens. A workspace is its
 * toolworker's result with `workspace` and `up`; one that is not up has a `problem`. Those that are
 * closed to the user are left out. Takes `params`. With no daemon named, it asks the service. */
json_t *broadcast(struct cli *cli, const char *method, json_t *params, bool usage, GError **error);
/* Reports each workspace that could not answer in full, and is false if one is down. */
bool broadcast_report(const json_t *answers);
