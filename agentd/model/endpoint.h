/* Where a provider's API is, and the key to it. */
#pragma once

#include "agentd/settings.h"

bool endpoint_find_url(Settings *settings, GError **error);
/* Sets `key`, or `key_problem`, or neither if this server needs none. A daemon without a key still
 * starts, so that it can tell its clients what is wrong. */
void endpoint_find_key(Settings *settings);
