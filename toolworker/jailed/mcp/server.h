/* An MCP server, as the child of a runner that speaks to it over stdio. */
#pragma once

#include "toolworker/jailed/worker/call.h"

typedef struct Server Server;

/* Starts it and shakes hands. `deadline` is by the stopwatch. A failure's code is ETIMEDOUT or
 * ECANCELED if that is why. */
Server *server_start(const struct jail *jail, const json_t *definition, int64_t deadline,
                     GError **error);
/* Ends it, with all that it started. */
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* Takes `params`. Unless the server itself has answered, a failure also ends it. */
json_t *server_request(Server *server, const char *method, json_t *params, int64_t deadline,
                       GError **error);
bool server_is_running(const Server *server);
/* Keeps it company until `fd` can be read. False if it ends first. */
bool server_idle(Server *server, int fd);
