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

/* The worker answers these two. What it read for the first is put on record. */
void query_project(void *owner, json_t *id, json_t *params);
void query_activity(void *owner, json_t *id, json_t *params);
