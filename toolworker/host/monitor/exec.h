/* The monitor's part in `agentctl exec`, beyond what any call needs. */
#pragma once

#include "toolworker/host/monitor/session.h"
#include "toolworker/shared/exec.h"

/* The params of the call that stands for a request, if the session can take it. */
json_t *exec_admit(struct session *session, json_t *request, GError **error);
/* Gives the client and the jail a socket to each other. The next request to the jail must be the
 * call. */
bool exec_introduce(struct session *session, GError **error);
/* Shows the client a record that was made while its program ran. */
void exec_report(struct session *session, json_t *record);
/* From the keeper. */
void exec_take_step(void *link, json_t *params);
