/* The way on to the real host, through libcurl, for one connection from the jail and one request at
 * a time. Each call blocks, until the jail hangs up. */
#pragma once

#include "toolworker/host/injector/redactor.h"
#include "toolworker/host/injector/request.h"

typedef struct Origin Origin;

enum {
	LENGTH_UNKNOWN = -1,
	NO_BODY = -2,
	/* Of a request or a reply. libcurl 7.88 hangs when it sends one of twice this size. */
	LARGEST_HEAD = 64 << 10,
};

struct reply {
	int status;
	GPtrArray *headers; /* of struct header */
	int64_t length;     /* may be LENGTH_UNKNOWN */
	bool was_redacted;  /* so far */
};

/* Reads the certificates to trust, so that no file is needed later. Call it first. */
bool origins_trust(const char *bundle, GError **error);

/* It asks the proxy for connections on `line`, and watches `client` for a hang-up. It owns neither.
 */
Origin *origin_new(int line, int client);
void origin_free(Origin *origin);

/* Nothing is sent until the host has proved who it is. `redactor` must last until origin_end(). */
bool origin_begin(Origin *origin, const Request *request, int64_t body_length,
                  const Redactor *redactor, GError **error);
/* If the host has stopped listening, the bytes are dropped, and origin_await() says why. */
void origin_send(Origin *origin, const char *bytes, size_t length);
/* Ends the request's body, and waits for the reply's head. */
const struct reply *origin_await(Origin *origin, GError **error);
/* The next of the reply's body: 0 at its end, and -1 on an error. */
ssize_t origin_receive(Origin *origin, char *buffer, size_t most, GError **error);
/* Whatever became of the request, or if there was none. */
void origin_end(Origin *origin);
