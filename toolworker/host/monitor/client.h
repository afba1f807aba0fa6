/* The monitor's client: who it is, and the revisions of MCP that it may speak. A legacy client
 * begins with `initialize`; a modern one names its revision in each request. */
#pragma once

#include <sys/socket.h>

#include "common/rpc.h"
#include "toolworker/shared/person.h"

#define MCP_MODERN "2026-07-28"
/* Newest first. */
#define MCP_LEGACY "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"

struct client {
	Rpc *rpc;
	struct ucred peer;
	struct person person; /* the peer, or whom agentd speaks for */
	bool may_speak_for_others;
	bool initialized;
	bool hangs_up; /* the end of its input means that it has gone */
	char *conversation;
	json_t *capabilities; /* of a legacy client */
	GPtrArray *questions; /* that are open, oldest first */
	bool leaving;         /* it is asked nothing more, and may start nothing more */
};

/* One of its requests, until that is answered. */
struct request {
	json_t *id; /* null while no reply is due */
	json_t *params;
};

/* A member of `_meta`, or null. */
json_t *meta_of(json_t *params, const char *key);

bool mcp_is_modern(json_t *params);
json_t *mcp_versions(void);
json_t *mcp_server_info(void);

/* Refuses the request, and is false, if it names a revision that we do not speak. */
bool client_check_revision(struct client *client, json_t *id, json_t *params);
bool client_shows_forms(const struct client *client, json_t *params);
/* Replies in the revision that the request's `params` were in. */
void client_reply(struct client *client, json_t *id, json_t *params, json_t *result);
