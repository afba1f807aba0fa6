/* What the proxy's threads ask of the monitor and the supervisor. Each call blocks its thread. */
#pragma once

#include <netinet/in.h>

#include "common/rpc.h"

/* For the main thread, whose loop then carries the others' requests. */
bool peers_connect(sd_event *loop, Rpc *monitor, int supervisor, GError **error);

/* Takes over `params`. A refusal has the code EACCES. */
json_t *ask_monitor(const char *method, json_t *params, GError **error);
/* Has the sentence added to the result of the call, since programs seldom say why they failed. */
void tell_model(const char *text);

/* A TCP socket in the jail: see enum door. */
bool jail_socket(const struct sockaddr_in *address, int *socket, GError **error);
