/* A JSON-RPC connection to a daemon, with waits that Ctrl-C can end. */
#pragma once

#include "common/workspaces.h"

typedef struct {
	const char *peer; /* its name, for errors */
	sd_event *loop;
	Rpc *rpc;
	json_t *greeting; /* the result of initialize, once it has been sent */
} Link;

/* What to do while a request waits. Every member is optional. */
struct waiting {
	void *context;
	/* Called about ten times a second. */
	void (*tick)(void *context);
	/* Called at the first Ctrl-C. If it returns true, the wait goes on until a second. */
	bool (*cancel)(void *context, json_int_t request);
	/* While this is true, input on stdin brings the next tick forward. */
	const bool *reads_keys;
};

/* Takes `fd`. `service` may be null. */
Link *link_new(const char *peer, int fd, const struct rpc_service *service, void *owner,
               GError **error);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

/* Takes `params`. `waiting` may be null. */
json_t *link_call(Link *link, const char *method, json_t *params, const struct waiting *waiting,
                  GError **error);

/* For asking other toolworkers, on this link's loop. */
struct asker link_asker(const Link *link);

/* Each protocol's initialize. */
bool link_greet_agent(Link *link, GError **error);
bool link_greet_tools(Link *link, bool can_approve, GError **error);
