#pragma once

#include "agentctl/invocation.h"

/* Joins stdin and stdout to the daemon that `reach` connects to, until that daemon hangs up. */
bool relay(const struct invocation *invocation,
           bool (*reach)(const struct invocation *, int *fd, GError **), GError **error);
