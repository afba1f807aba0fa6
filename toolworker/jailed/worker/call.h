/* What the built-in tools get beyond the public struct call. */
#pragma once

#include "toolworker/shared/jail.h"
#include "toolworker/shared/outcome.h"
#include "toolworker/tool.h"

struct call_extras {
	const struct jail *jail;
	struct jobs *jobs;
	double timeout; /* in seconds, for a tool that has no argument of its own for it */
	/* Null unless the client asked for progress. */
	void (*progress)(const char *text, size_t length);
	const json_t *server; /* for a tool of an MCP server: that server */

	/* Set by the dispatcher. */
	const struct tool *tool;

	/* Set by the tool. */
	const char *outcome;       /* of a failure, if it is not a plain error */
	json_t *image;             /* {data, mimeType} */
	json_t *diff;              /* {path, oldText, newText, line} */
	json_t *usage;             /* of a command: {exit_status or signal, cpu_ms, peak_memory} */
	json_t *tools;             /* that an MCP server has listed */
	struct command *lingering; /* a command whose processes outlive the call */
};
