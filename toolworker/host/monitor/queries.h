/* Methods for people, who may not be able to read the service's files. No model is offered them. */
#pragma once

#include "toolworker/host/monitor/session.h"

void query_audit(void *owner, json_t *id, json_t *params);
void query_audit_verify(void *owner, json_t *id, json_t *params);
void query_policy(void *owner, json_t *id, json_t *params);
