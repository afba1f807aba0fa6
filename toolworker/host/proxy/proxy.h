#pragma once

#include "toolworker/shared/settings.h"

/* Serves one jail until the monitor hangs up. `upstream` is a file that holds what the toolworker's
 * $https_proxy did, or -1. So are `injector` and `signer`, where there is none. */
G_NORETURN void proxy_main(const Settings *settings, int monitor, int supervisor, int upstream,
                           int injector, int signer);
