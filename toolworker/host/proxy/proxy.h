#pragma once

#include "toolworker/shared/settings.h"

/* Serves one jail until the monitor hangs up. `upstream` is a file that holds what the toolworker's
 * $https_proxy did, or -1. `injector` is -1 without credentials. */
G_NORETURN void proxy_main(const Settings *settings, int monitor, int supervisor, int upstream,
                           int injector);
