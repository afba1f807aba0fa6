/* The MCP servers of a connection. They run in the jail; the monitor knows how to start each, and
 * which tools it has listed. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* Adds those that the client names, given as in ACP's `mcpServers`. */
void servers_take_named(struct session *session, const json_t *named);

/* Whether the server of this tool, or with null every server, has listed its tools or failed to. If
 * not, calls_resume() follows. */
bool servers_are_listed(struct session *session, const char *tool);
/* Whether this tools/list can be answered now. If not, it is refused, or handled again later. */
typedef void list_handler(void *session, json_t *id, json_t *params);
bool servers_admit_list(struct session *session, json_t *id, json_t *params, list_handler *again);
/* For the worker: the server that has this tool, or null. */
json_t *servers_definition(const struct session *session, const struct tool *tool);
/* Once no call is left. Their tools go with them, so the catalogue is of no more use. */
void servers_clear(struct session *session);
