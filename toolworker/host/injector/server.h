/* The jail's side: TLS and HTTP/1.1, through libmicrohttpd, with a thread for each connection. */
#pragma once

#include "toolworker/host/injector/credential.h"

/* All three must last. `certificate` and `key` are PEM. */
bool server_start(const GPtrArray *credentials, const char *certificate, const char *key,
                  GError **error);
/* Takes over a line from the proxy, and serves the connection that comes on it. */
void server_take(int line);
