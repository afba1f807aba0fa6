/* One connection to agentd's socket, speaking ACP. */
#pragma once

#include "agentd/server/server.h"
#include "agentd/server/user.h"

typedef struct {
	Server *server;
	Settings *settings; /* as they were when it connected */
	struct user *user;  /* counted, and shared by all their clients */
	Rpc *rpc;
	bool shows_notices;      /* as ACP has them */
	sd_event_source *linger; /* set once it has no more to say */
} Client;

/* Takes `fd`, and serves it or says why not. */
void client_admit(Server *server, int fd);
/* Ends its sessions, and lets go of it. */
void client_dismiss(Client *client);

/* A dismissed client lasts as long as its routes do. */
Client *client_ref(Client *client);
void client_unref(Client *client);
