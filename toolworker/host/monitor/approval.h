/* Calls that the policy stops. The worker only names the rule: what a person is shown, and what
 * then runs, is the monitor's own copy of the arguments. */
#pragma once

#include "toolworker/host/monitor/calls.h"

/* Refuses the call, or asks about it. `objection` is the worker's {outcome, rule, text}. */
void approval_consider(struct pending_call *call, json_t *objection);
/* A modern client brings the answer by repeating the call. */
void approval_resume(struct session *session, json_t *id, json_t *params);
/* Tells a legacy client that the question no longer stands. */
void approval_withdraw(struct pending_call *call);
/* Makes room by ending the oldest call that a modern client never came back for, if there is one.
 */
bool approval_drop_oldest(struct session *session);
