/* The audit log, as a toolworker lets this user see it. */
#pragma once

#include "agentctl/toolbox.h"

/* A place in the log. Start from a zeroed one with `toolbox` set. */
struct audit_reader {
	Toolbox *toolbox;
	json_t *cursor;
};

/* Hands over the records that it has not handed over before, oldest first, a page at a time.
 * `is_open` is whether a record's connection still is. */
bool audit_read(struct audit_reader *reader,
                void (*take)(void *context, json_t *record, bool is_open), void *context,
                GError **error);
void audit_reader_clear(struct audit_reader *reader);

#define auto_reader __attribute__((cleanup(audit_reader_clear)))
