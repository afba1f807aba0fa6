#pragma once

#include "toolworker/shared/settings.h"

/* Serves the monitors whose sockets come from `launcher`, until it and they have gone. */
G_NORETURN void keeper_main(const Settings *settings, int launcher);
