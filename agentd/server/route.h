/* A route joins a client to one of its sessions. Only that client can reach the session. */
#pragma once

#include "agentd/server/client.h"

typedef struct Route Route;

struct routing {
	const char *method;
	enum {
		TO_NEW_SESSION,
		TO_OPEN_SESSION, /* the one that `sessionId` names */
		TO_ANY_SESSION,  /* that one, or else a new one under that id */
	} destination;
	bool is_last; /* the session ends once it has answered */
};

/* Passes the request to a session, and its answer back. */
void route_request(Client *client, const struct routing *routing, json_t *id, json_t *params);
void route_cancel(Client *client, const char *session);
/* `how` is SESSION_END or SESSION_FINISH. The route goes when the session has ended. */
void route_end(Route *route, const char *how);

void routes_end(Client *client);
/* Whether the client still waits for an answer. */
bool routes_are_busy(const Client *client);
