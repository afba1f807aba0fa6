/* The monitor's line to the keeper, which is joined when first needed, and again if it dies. */
#pragma once

#include "toolworker/host/monitor/session.h"

bool keeper_join(struct session *session, GError **error);
/* Like rpc_request(), but 0 comes with an error. */
json_int_t keeper_request(struct session *session, const char *method, json_t *params,
                          rpc_reply_handler *handler, void *context, GError **error);
/* What to tell the client about the error that a handler was given. */
const char *keeper_explain(const struct session *session, const GError *error);
