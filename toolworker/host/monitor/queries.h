/* The methods by which a person reads the log, tries the policy, and sees and takes back changes.
 * None is a tool, so no model can call one. Another process works out each answer. */
#pragma once

#include "toolworker/host/monitor/session.h"

void query_audit(void *owner, json_t *id, json_t *params);
void query_audit_verify(void *owner, json_t *id, json_t *params);
void query_policy(void *owner, json_t *id, json_t *params);

void query_changes(void *owner, json_t *id, json_t *params);
void query_diff(void *owner, json_t *id, json_t *params);
void request_undo(void *owner, json_t *id, json_t *params);
void request_redo(void *owner, json_t *id, json_t *params);
/* The two records of an undo or a redo. The first makes `params` fit for the keeper, and returns
 * what the second needs. `result` is null after a failure. */
json_t *reversal_begin(struct session *session, const char *tool, json_t *params, GError **error);
void reversal_end(struct session *session, json_t *reversal, json_t *result);

/* The worker answers these two. What it read for the first is put on record. */
void query_project(void *owner, json_t *id, json_t *params);
void query_activity(void *owner, json_t *id, json_t *params);
void request_reset_home(void *owner, json_t *id, json_t *params);
