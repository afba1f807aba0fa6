/* Finding, among several toolworkers, the one that serves a folder. Asking builds no jail. */
#pragma once

#include <sys/types.h>

#include "common/rpc.h"

struct served {
	char *address;
	char *workspace; /* null if it would not say */
	GError *problem; /* why not */
};

struct asker {
	sd_event *loop;
	rpc_waiter *wait;
	void *context;
	const uid_t *uid; /* of the user whom agentd speaks for; otherwise null */
};

/* An array of struct served, in the order of `addresses`. It stops early at one whose workspace is
 * `folder` itself, since none can be nearer. */
GArray *workspaces_discover(const struct asker *asker, char **addresses, const char *folder);
/* The innermost that holds `folder`, which is resolved; null if none does. */
const struct served *workspaces_nearest(const GArray *all, const char *folder);
