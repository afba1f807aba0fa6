/* The main thread: it accepts clients, and passes messages between them and their sessions. It
 * never waits for either, so neither can hold up anyone else. */
#pragma once

#include "agentd/conversation/store.h"
#include "agentd/settings.h"
#include "common/rpc.h"

typedef struct {
	const struct options *options;
	char **workers;     /* from the command line */
	Settings *settings; /* for new clients */
	Store *store;

	sd_event *loop;
	sd_event_source *acceptor; /* null once stopping */
	GPtrArray *clients;
	GPtrArray *routes;
	GPtrArray *users; /* who have a client, dismissed or not */
} Server;

/* Keeps the signals that the server handles until it can. Call it before starting a thread. */
void server_hold_signals(void);
/* Given the first four members, serves until SIGTERM or SIGINT. */
bool server_run(Server *server, int listener, GError **error);
/* Ends the loop, if the server is stopping and no session is left. */
void server_exit_if_done(Server *server);
