/* The names that tools may have. Those of an MCP server are SERVER__TOOL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define MCP_SEPARATOR "__"
/* All that every model's API allows in a tool's name. */
#define TOOL_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

enum {
	LONGEST_TOOL_NAME = 64, /* the least that a model's API allows */
	LONGEST_SERVER_NAME = 32,
};

/* Null if the name is not of that form. */
static inline char *mcp_server_of(const char *tool)
{
	const char *end = strstr(tool, MCP_SEPARATOR);

	return end ? g_strndup(tool, end - tool) : NULL;
}
