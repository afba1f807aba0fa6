/* The audit log, as a toolworker lets this user see it. */
#pragma once

#include "agentctl/toolbox.h"

/* Hands over every record, oldest first, holding only a page in memory. */
bool audit_log_read(Toolbox *toolbox, void (*take)(void *context, json_t *record), void *context,
                    GError **error);
/* An array with one object for each call: its begin record, and what its end record adds. */
json_t *audit_log_calls(Toolbox *toolbox, GError **error);
/* Writes those as a table, no wider than `columns`. */
void audit_log_print(const json_t *calls, int columns);
