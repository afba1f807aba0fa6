/* The tools of MCP servers. Each server has a runner of its own, which starts it at the first call
 * and lasts as long as it does. */
#pragma once

#include "toolworker/jailed/worker/call.h"

/* MCP_LISTING, or a tool that the monitor has from a listing. It lasts for good. Its calls need
 * extras->server, and their arguments are the server's to check. */
const struct tool *mcp_tool(const char *name);

/* In a runner: whether it has a server for the next call. */
bool mcp_is_serving(void);
/* Returns when `worker` can be read; or, with false, when the server has ended. */
bool mcp_await_call(int worker);
