/* The client, as a conversation's thread sees it. That thread runs straight-line code; whenever it
 * waits, it runs `loop`, so that it hears of a cancellation at once. */
#pragma once

#include "common/rpc.h"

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
	enum halt halt; /* of the request being served */
};

/* Handles one event. */
void caller_wait(struct caller *caller);
/* False if the work was halted meanwhile. */
bool caller_sleep(struct caller *caller, int64_t ms);

/* Sends a session/update of this kind. Takes `details`. */
void caller_update(struct caller *caller, const char *kind, json_t *details);
/* The same for a piece of a message or a thought. */
void caller_chunk(struct caller *caller, const char *kind, const json_t *text);
void caller_notice(struct caller *caller, const char *format, ...) G_GNUC_PRINTF(2, 3);
