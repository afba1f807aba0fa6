#pragma once

#include "toolworker/jailed/worker/command.h"

/* Starts the program in a session of its own, with every signal at its default, and gives the pipe
 * that it prints to. The first use puts this process under the limits that are for commands. */
bool spawn(const struct jail *jail, const struct launch *launch, pid_t *pid, int *output,
           GError **error);
