/* Requests to one server, over a connection that is kept open between them. */
#pragma once

#include "agentd/caller.h"
#include "agentd/model/events.h"
#include "agentd/settings.h"

typedef struct Http Http;

/* `headers` are whole lines. */
Http *http_new(const Settings *settings, char **headers, struct caller *caller, GError **error);
void http_free(Http *http);

/* True if a whole response came. The body of a 200 is fed to `events` as it arrives. */
bool http_post(Http *http, const char *path, const GString *body, Events *events, GError **error);
/* The same, for a document that comes at once. It is kept whole, as the excerpt. */
bool http_get(Http *http, const char *path, GError **error);

/* These describe the last response. */
long http_status(const Http *http);
/* Null if absent. Valid until the next call. */
const char *http_header(const Http *http, const char *name);
/* The start of its body, whatever the status. */
const GString *http_excerpt(const Http *http);
/* How long it asked us to wait, or 0. */
int64_t http_retry_ms(const Http *http);
