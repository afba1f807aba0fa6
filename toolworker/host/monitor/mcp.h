/* MCP's handshakes and revisions. A legacy client begins with `initialize`; a modern one names its
 * revision in each request. */
#pragma once

#include "toolworker/host/monitor/session.h"

void mcp_initialize(void *owner, json_t *id, json_t *params);
void mcp_discover(void *owner, json_t *id, json_t *params);
void mcp_ping(void *owner, json_t *id, json_t *params);
void mcp_list_tools(void *owner, json_t *id, json_t *params);

bool mcp_is_modern(json_t *params);
/* Refuses the request, and is false, if it names a revision that we do not speak. */
bool mcp_accepts(struct session *session, json_t *id, json_t *params);
bool mcp_can_elicit(const struct session *session, json_t *params);
/* Replies in the revision that the request's `params` were in. */
void mcp_reply(struct session *session, json_t *id, json_t *params, json_t *result);
