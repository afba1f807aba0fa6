/* Connections from the host's side, each of which the monitor first allows and records. */
#pragma once

#include "policy/hosts.h"

enum {
	PATIENCE_SECONDS = 15 /* to connect, and of silence in a request's head */
};

/* A company's proxy: http://[USER:PASSWORD@]HOST[:PORT]. `bypassed` is as in $no_proxy. Either may
 * be null. Call it before any thread dials. */
void dial_through(const char *url, const char *bypassed);

/* A refusal has the code EACCES, and the model has been told of it. */
bool dial(const struct endpoint *target, int *server, GError **error);

/* `option` is SO_RCVTIMEO or SO_SNDTIMEO; 0 seconds is for ever. */
void be_impatient(int socket, int option, int seconds);
/* With PATIENCE_SECONDS. Leaves the cause in errno. */
bool connect_soon(int socket, const void *address, socklen_t length);
