/* When the jail stops a call, the kernel says only "Permission denied" or the like. Hints recognise
 * such words in a result, and name the restriction and the setting that would open it. */
#pragma once

#include "toolworker/jailed/worker/call.h"

void hints_add(const struct jail *jail, const struct tool *tool, json_t *result);
