#pragma once

#include "common/config.h"

/* Takes the jail's listening socket from `handover`, and serves it until the monitor hangs up. */
G_NORETURN void proxy_main(const Config *config, int monitor, int handover);
