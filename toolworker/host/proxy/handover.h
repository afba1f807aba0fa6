/* Connections to a credential's host go to the injector, which has no network of its own. */
#pragma once

#include "toolworker/shared/network.h"

/* `injector` is -1 without credentials. Call it before any thread. */
void handover_configure(const struct network *network, int socket);
bool is_for_injector(const struct endpoint *target);
/* Takes over both connections, and serves the injector until it has done with the client. */
void hand_to_injector(const struct endpoint *target, int client, int server);
