/* The head of one request from the jail: whether it may have a credential, and putting that in.
 * Nothing here touches the network. */
#pragma once

#include "toolworker/host/injector/credential.h"

struct header {
	char *name, *value;
};

typedef struct {
	struct endpoint host; /* where the connection leads, whatever the request says */
	char *method;
	char *target;       /* the path and query, as they were sent */
	GPtrArray *headers; /* of struct header */
	GPtrArray *used;    /* the credentials whose placeholders it carries */
} Request;

GPtrArray *headers_new(void);
void headers_add(GPtrArray *headers, const char *name, const char *value);
/* The first of that name, or null. */
const char *headers_find(const GPtrArray *headers, const char *name);
/* Whether it is about one connection or one message's framing, and so is not passed on. */
bool header_is_hop_by_hop(const char *name);

Request *request_new(const struct endpoint *host, const char *target);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* Fills in `used`. A request that has no placeholder passes, if it is well formed. */
bool request_check(Request *request, const GPtrArray *credentials, GError **error);
/* For a request that has passed, and a credential that it uses. */
void request_inject(Request *request, const struct credential *credential, const char *secret);
