/* The monitor decides on each connection that the proxy carries, and records it first. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* From the proxy: {host, port}, before the name is resolved. */
void network_permit(void *link, json_t *id, json_t *params);
/* Then the same with `addresses`, and the reply is the `index` of the one to use; or with
 * `upstream`; or with neither, if the name has no address. */
void network_take_connection(void *link, json_t *id, json_t *params);
/* {host, port, method, path, credential}, before the injector sends a request; and again with
 * `status` and `outcome`, when it has the reply or has refused. */
void network_take_request(void *link, json_t *id, json_t *params);
/* {text}, for the model. */
void network_take_note(void *link, json_t *id, json_t *params);

/* From the client: METHOD_NETWORK. */
void request_network(void *owner, json_t *id, json_t *params);

/* A sentence or two on what commands can reach. */
char *network_describe(const struct session *session);
