#pragma once

#include "agentctl/cli.h"

/* Joins stdin and stdout to the daemon that `open_daemon` connects to, until that daemon hangs up.
 */
bool relay(const struct cli *cli, bool (*open_daemon)(const struct cli *, int *fd, GError **),
           GError **error);
