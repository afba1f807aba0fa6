/* When the jail stops a call, the kernel says only "Permission denied" or the like. Hints recognise
 * such words in a result, and name the restriction and the setting that would open it. */
#pragma once

#include "toolworker/jailed/worker/call.h"

/* Appends `notes`, which owns its sentences, and the hints to the result's text. `command` may be
 * null. */
void hints_add(const struct jail *jail, const struct tool *tool, const char *command,
               GPtrArray *notes, json_t *result);
