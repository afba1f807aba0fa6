#pragma once

#include "toolworker/host/launcher/loading.h"

/* Serves the listening socket until told to stop; or, if that is -1, one client on stdio. Returns
 * once every process that it started has ended. */
bool launcher_run(const struct arguments *arguments, Settings *settings, int listener,
                  GError **error);
