/* What a client asks before it calls a tool. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* Learns whom agentd speaks for. Only agentd's word counts, and only until it has initialized. */
bool handshake_take_claim(struct session *session, json_t *params, GError **error);

/* Builds the jail, and sets the first checkpoint going. */
void handshake_initialize(void *owner, json_t *id, json_t *params);
/* These start nothing. */
void handshake_discover(void *owner, json_t *id, json_t *params);
void handshake_access(void *owner, json_t *id, json_t *params);
void handshake_ping(void *owner, json_t *id, json_t *params);
void handshake_list_tools(void *owner, json_t *id, json_t *params);
