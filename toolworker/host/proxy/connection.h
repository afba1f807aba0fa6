/* One connection, from each way that it can come to the proxy. Each takes a thread of its own. */
#pragma once

#include "toolworker/host/proxy/syn.h"
#include "toolworker/shared/network.h"

/* These come from the jail. All take over `socket`. */
void serve_syn(int raw, const struct syn *syn, const struct endpoint *target);
void serve_http_proxy(int socket);
void serve_host_port(int socket, const struct forward *forward);
/* This one from the host. */
void serve_published_port(int socket, const struct forward *forward);

/* Tells a client of the HTTP proxy why not. */
void http_refuse(int client, const char *status, const char *why);
