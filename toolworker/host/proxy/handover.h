/* Connections that go to a process with no network of its own: those to a credential's host go to
 * the injector, and those to the ssh-agent to the signer. */
#pragma once

#include "toolworker/shared/network.h"

/* A socket is -1 where there is no such process. Call it before any thread. */
void handover_configure(const struct network *network, int to_injector, int to_signer);
bool is_for_injector(const struct endpoint *target);
/* These take over the connections, and serve that process until it has done with the client. */
void hand_to_injector(const struct endpoint *target, int client, int server);
void hand_to_signer(int client);
