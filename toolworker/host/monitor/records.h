/* What the monitor puts in the audit log. docs/audit.md lists the members. */
#pragma once

#include "toolworker/host/monitor/calls.h"

/* Makes up a call's name. */
void record_new_label(char label[LABEL_SIZE]);
/* A record that says who and where, for the caller to add to and write. */
json_t *record_new(const struct session *session, const char *event);
/* The same, and which call. */
json_t *record_of(const struct pending_call *call, const char *event);

bool record_begin(const struct pending_call *call, GError **error);
/* Written before an approved call runs, so that a crash cannot lose who allowed it. */
bool record_approval(const struct pending_call *call, GError **error);
bool record_end(const struct pending_call *call, const char *outcome, GError **error);
