#pragma once

#include <sys/socket.h>

#include "toolworker/shared/settings.h"

/* Serves one client. Exits with EXIT_USAGE if it could not begin to. */
G_NORETURN void monitor_main(const Settings *settings, const struct ucred *peer, int in, int out,
                             int launcher);
