/* The MCP client: a connection to a toolworker, with no model. */
#pragma once

#include "agentctl/cli.h"
#include "common/json.h"
#include "common/scope.h"

typedef struct Toolbox Toolbox;

Toolbox *toolbox_open(const struct cli *cli, GError **error);
void toolbox_free(Toolbox *toolbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolbox, toolbox_free)

/* One of our own methods, which need no jail. Takes `params`. */
json_t *toolbox_request(Toolbox *toolbox, const char *method, json_t *params, GError **error);

/* The array of definitions. */
/* With `wanted`, only the MCP server that has that tool is started. */
json_t *toolbox_list(Toolbox *toolbox, const char *wanted, GError **error);
/* Shows the call's progress, and asks for any approval. Returns MCP's result. */
json_t *toolbox_call(Toolbox *toolbox, const char *tool, json_t *arguments, GError **error);

/* The result of initialize, borrowed. */
json_t *toolbox_greeting(Toolbox *toolbox, GError **error);

struct exec_listener {
	void *owner;
	/* Takes the socket to the jail, which is -1 if the connection could not carry it. */
	void (*socket)(void *owner, sd_event *loop, int socket);
	void (*record)(void *owner, const json_t *record);
	/* Before and after the person is asked something. */
	void (*question)(void *owner, bool begins);
};

/* METHOD_EXEC. Takes `params`, and returns a result like a call's. */
json_t *toolbox_exec(Toolbox *toolbox, json_t *params, const struct exec_listener *listener,
                     GError **error);

/* Writes a result's text to stdout. */
void toolbox_print(const json_t *result);
