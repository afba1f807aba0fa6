/* What both daemons do as services, so that no client waits or is hung up on without a reason. */
#pragma once

#include <signal.h>

#include "common/options.h"
#include "common/scope.h"

/* Asks a daemon to exit once it has no client, so that the next one starts the new program. */
#define SIGNAL_RETIRE SIGUSR1

/* Logs why the daemon cannot start, and tells the clients that systemd started it for. `listener`
 * may be -1. */
void service_fail(int listener, const struct options *options, const GError *error);

/* For a daemon that has begun to stop. If that takes over a second, systemd's socket would keep new
 * clients waiting, so they are told `why` instead. `why` must last as long as the loop. */
void service_turn_away(sd_event *loop, int listener, const char *why);
