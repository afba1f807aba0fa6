/* A runner: a child of the worker that runs a handler, and so can be timed out, may crash, and may
 * start threads. It is the subreaper of any command that it starts, and lives as long as that
 * command's processes do.
 *
 * It reads lines of {name, arguments, progress} and writes lines of {progress} and then {result}.
 * With the result comes "idle" if it will take another call. */
#pragma once

#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/dispatcher.h"

/* Unless `client` is -1, its one call is a program of `agentctl exec`. */
G_NORETURN void runner_main(int socket, int client, const Catalogue *catalogue,
                            struct workspace *workspace, const struct call_extras *extras);
