#pragma once

#include "toolworker/host/supervisor/jail.h"

/* Serves the monitor until it hangs up. `settings` is the launcher's Settings. */
void worker_main(struct jail *jail, const void *settings);
