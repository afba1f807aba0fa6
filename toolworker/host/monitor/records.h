/* What the monitor puts in the audit log. docs/audit.md lists the members. */
#pragma once

#include "toolworker/host/monitor/client.h"
#include "toolworker/tool.h"

enum {
	LABEL_SIZE = 13
};

/* Makes up a name that nobody can guess. */
void record_new_label(char label[LABEL_SIZE]);

/* A record that says when, who and where, for the caller to add to and write. */
json_t *record_new(const struct client *client, const char *workspace, const char *event);
/* Sets a member, cut to a label's length, unless `text` is null. */
void record_set_label(json_t *record, const char *key, const char *text);
/* A copy in which the arguments that hold a file's contents are a size and a hash. `tool` may be
 * null. */
json_t *record_arguments(const struct tool *tool, json_t *given);
