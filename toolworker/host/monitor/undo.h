/* The methods by which a person sees and takes back changes. None is a tool, so no model can call
 * one. */
#pragma once

#include "toolworker/host/monitor/session.h"

void query_changes(void *owner, json_t *id, json_t *params);
void query_diff(void *owner, json_t *id, json_t *params);
void request_undo(void *owner, json_t *id, json_t *params);
void request_redo(void *owner, json_t *id, json_t *params);
