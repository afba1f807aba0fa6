/* The monitor's line to the worker. A jail is built when one is first needed, and again if it dies.
 */
#pragma once

#include "toolworker/host/monitor/session.h"

/* Like rpc_request(), but 0 comes with an error. */
json_int_t jail_request(struct session *session, const char *method, json_t *params,
                        rpc_reply_handler *handler, void *context, GError **error);
/* What to tell the client about the error that a handler was given. */
const char *jail_explain(const struct session *session, const GError *error);

/* Answers the client's request once the jail stands, or has failed to: `failure` then says why. */
typedef void jail_waiter(struct session *session, json_t *id, json_t *params, const char *failure);
void jail_await(struct session *session, json_t *id, json_t *params, jail_waiter *waiter);

/* A jail holds on to the folder that it was built around. If another has taken that one's place,
 * this ends the jail. It fails until a jail that had work has gone. */
bool jail_follow_workspace(struct session *session, GError **error);

void jail_link_close(struct session *session);
