/* What the monitor and the worker agree on about MCP servers. A server is {name, command, env}. */
#pragma once

#include "common/config.h"

/* The call in which a server is started, lists its tools and is ended. No client can make it. */
#define MCP_LISTING "mcp_list_tools"

enum {
	MOST_SERVERS = 32,       /* more are refused */
	MOST_SERVER_TOOLS = 128, /* a server with more has all of them left out */
};

/* SERVER__NAME, made fit for any model's API. */
char *mcp_tool_name(const char *server, const char *name);
bool mcp_is_server_name(const char *name);
/* Whether it is NAME=VALUE. */
bool mcp_is_variable(const char *text);
bool mcp_check_config(const Config *config, GError **error);
