/* The client, as a conversation's thread sees it. That thread runs straight-line code; whenever it
 * waits, it runs `loop`, so that it hears of a cancellation at once. */
#pragma once

#include "common/rpc.h"

/* Like ACP_NOTICE, but an editor that shows no notices gets it as a message. */
#define CALLER_WARNING "warning"

enum halt {
	HALT_NONE,
	HALT_AFTER_CALLS, /* start nothing new, but let running calls end */
	HALT_NOW,
};

struct caller {
	sd_event *loop;
	Rpc *rpc;
	const char *session; /* the conversation's id */
	uid_t uid;
	char *worker;     /* the toolworker that it has named, or null */
	json_t *servers;  /* the MCP servers that it has named, or null */
	enum halt halt;   /* of the request being served */
	bool stopping;    /* agentd is */
	json_t *steering; /* what the user has said during the turn, as an array of {id, content} */
};

/* Handles one event. */
void caller_wait(struct caller *caller);
/* False if the work was halted meanwhile. */
bool caller_sleep(struct caller *caller, int64_t ms);

/* Calls the client, and waits. Takes `params`. Fails if the work is halted meanwhile. */
json_t *caller_request(struct caller *caller, const char *method, json_t *params, GError **error);
/* An rpc_waiter, with the caller as its context. */
bool caller_wait_unless_halted(void *context, sd_event *loop, json_int_t request);
/* Answers the oldest of `steering`, and removes it. */
void caller_settle_steering(struct caller *caller, bool taken);

/* Sends a session/update of this kind. Takes `details`. */
void caller_update(struct caller *caller, const char *kind, json_t *details);
/* The same for a piece of a message or a thought. */
void caller_chunk(struct caller *caller, const char *kind, const json_t *text);
void caller_notice(struct caller *caller, const char *format, ...) G_GNUC_PRINTF(2, 3);
