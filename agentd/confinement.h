#pragma once

#include "agentd/settings.h"

/* Confines this process to what it needs under these settings. A reload cannot widen that. */
bool confine_agentd(const Settings *settings, const struct options *options,
                    const char *store_folder, GError **error);
