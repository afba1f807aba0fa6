/* The jail's side of `agentctl exec`, in a runner: it makes the program's pipes and terminal, hands
 * their other ends to the client, and passes signals on. The bytes do not come through here. */
#pragma once

#include "toolworker/jailed/worker/call.h"

/* `client` is the socket that common/exec.h describes. Returns {outcome, text, usage} once all that
 * the program started has ended. */
json_t *exec_run(const struct jail *jail, const struct workspace *workspace, json_t *arguments,
                 int client);
