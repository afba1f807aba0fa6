#pragma once

#include "toolworker/shared/jail.h"
#include "toolworker/shared/settings.h"

/* Builds a jail and runs `worker` in it. The calling process stays outside, and exits once the
 * jail's last process has died. A failure is sent to `monitor`. `proxy` is the socket to that,
 * or -1. */
G_NORETURN void supervisor_main(const Settings *settings, int monitor, int proxy,
                                void (*worker)(struct jail *, const Settings *));
