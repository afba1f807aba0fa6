/* The worker's side of its runners: starting them, timing them out, and clearing up after them. */
#pragma once

#include "common/scope.h"
#include "toolworker/jailed/worker/runner.h"

typedef struct Runners Runners;

struct runners_listener {
	/* Exactly once for each call, after its processes have died if it was stopped. Takes over
	 * `result`. */
	void (*result)(void *owner, json_t *id, const struct tool *tool, json_t *arguments,
	               json_t *result);
	void (*progress)(void *owner, json_t *id, json_t *text);
	/* Whether processes are running that no call waits for. It comes before the result. */
	void (*jobs)(void *owner, bool running);
	/* Once when a call leaves processes running, before its result, and again when they end. */
	void (*job)(void *owner, json_t *id);
};

Runners *runners_new(sd_event *loop, const Catalogue *catalogue, struct workspace *workspace,
                     const struct call_extras *extras, const struct runners_listener *listener,
                     void *owner);
/* `server` is null unless the tool is an MCP server's. Calls to one server run one at a time. */
bool runners_start(Runners *runners, json_t *id, const struct tool *tool, json_t *arguments,
                   json_t *server, bool with_progress, bool read_only, GError **error);
/* For `agentctl exec`: in a new runner, which inherits the client's socket, and with no timeout. */
bool runners_start_exec(Runners *runners, json_t *id, json_t *arguments, int client,
                        GError **error);
/* Ends the call, or what it left running. */
void runners_cancel(Runners *runners, json_t *id);
/* How many calls have ended and left processes running, as jobs or otherwise. MCP servers do not
 * count. */
unsigned runners_lingering(const Runners *runners);
bool runners_have_server(const Runners *runners);
