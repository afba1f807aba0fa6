/* One conversation's connection to its toolworker, over MCP. */
#pragma once

#include "agentd/caller.h"

struct call {
	const char *name;
	json_t *arguments;
	json_t *view; /* how the client sees it; null if it does not */

	json_int_t request; /* 0 unless it is running */
	json_t *result;     /* as MCP gives it; null until it ends */
	struct question *question;
};

/* Others only read these. */
typedef struct {
	struct caller *caller;
	char *address;
	char *workspace;
	Rpc *rpc;
	char *lost;         /* why the connection ended; null while it is open */
	json_t *greeting;   /* the result of initialize */
	bool read_only;     /* the jail is to let no call change the workspace; others set this */
	json_t *tools;      /* as MCP lists them */
	json_t *notices;    /* about MCP servers, until the client has been told */
	GPtrArray *running; /* of struct call */
	json_t *approved;   /* the calls that the user has allowed for the whole conversation */
} Toolbox;

/* Finds, among `addresses`, the toolworker whose workspace is the nearest one around `cwd`. */
Toolbox *toolbox_open(char **addresses, const char *cwd, struct caller *caller, GError **error);
void toolbox_free(Toolbox *toolbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolbox, toolbox_free)

/* Fails if the connection was lost. */
bool toolbox_check(const Toolbox *toolbox, GError **error);
/* Connects again, if the connection was lost. */
bool toolbox_revive(Toolbox *toolbox, GError **error);
/* Tells the client what is wrong with MCP servers, once. */
void toolbox_report(Toolbox *toolbox);
/* False for one that was built on version 0.1, which knows neither projects nor plan mode. */
bool toolbox_is_current(const Toolbox *toolbox);
/* Takes `params`. Fails if the caller halts it. */
json_t *toolbox_request(Toolbox *toolbox, const char *method, json_t *params, GError **error);
/* The tool's definition, or null. */
json_t *toolbox_find(const Toolbox *toolbox, const char *name);

/* `call` must last until it is awaited. `turn` may be null. */
void toolbox_start(Toolbox *toolbox, struct call *call, const char *turn);
/* Returns once the call has a result, even if that is only that it was cancelled or lost. */
void toolbox_await(Toolbox *toolbox, struct call *call);
