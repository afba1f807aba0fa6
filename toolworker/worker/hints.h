/* When a wall stops a call, the kernel says only "Permission denied" or the like. Hints recognise
 * such words in a result, and name the wall and the setting that would open it. */
#pragma once

#include "toolworker/worker/call.h"

void hints_add(const struct jail *jail, const struct tool *tool, json_t *result);

/* Whether the output speaks of a failed fork, and the jail really is full. */
bool hit_process_limit(const struct jail *jail, const char *output);
