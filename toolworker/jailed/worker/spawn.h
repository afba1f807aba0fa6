#pragma once

#include "toolworker/jailed/worker/command.h"

/* Starts the program in a session of its own, with every signal at its default, and gives the pipe
 * that it prints to. The first use puts this process under the limits that are for commands. */
bool spawn(const struct jail *jail, const struct launch *launch, pid_t *pid, int *output,
           GError **error);

/* The same on a terminal of its own, whose master it gives. The runner can take no other call. */
bool spawn_on_terminal(const struct jail *jail, const struct launch *launch, pid_t *pid,
                       int *master, GError **error);

/* A new terminal from the jail's own /dev/pts, which becomes this runner's controlling one. */
bool spawn_open_terminal(const struct jail *jail, int *master, int *terminal, GError **error);
/* Starts the program as a shell starts a job: found by PATH, in a process group of its own, and in
 * the foreground of `terminal` unless that is -1. `streams` are its stdin, stdout and stderr. */
bool spawn_attached(const struct jail *jail, const struct launch *launch, const int streams[3],
                    int terminal, pid_t *pid, GError **error);
