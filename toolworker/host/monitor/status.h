/* Seeing and stopping what runs. A request goes from the asker's monitor, by way of a collector, to
 * each other monitor, which answers for its own connection. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* From the client. */
void status_query(void *owner, json_t *id, json_t *params);
void status_stop(void *owner, json_t *id, json_t *params);

/* Takes the socket, and answers the collector at its other end. */
void status_serve_collector(struct session *session, int socket);
