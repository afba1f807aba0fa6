/* Finding, among several toolworkers, the one that serves a folder. Asking builds no jail. */
#pragma once

#include <sys/types.h>

#include "common/rpc.h"

struct served {
	char *address;
	char *workspace; /* null if it is down, and none of our units serves it */
	GError *down;    /* why it did not answer */
	bool may_use, may_audit;
};

struct asker {
	sd_event *loop;
	rpc_waiter *wait;
	void *context;
	const uid_t *uid; /* of the user whom agentd speaks for; otherwise null */
};

/* The NAME of an address that ends in /NAME.sock; otherwise null. */
char *workspace_name(const char *address);
/* Adds the service's workspaces that are configured, but have no socket among `addresses`. */
void workspaces_add_configured(GPtrArray *addresses);

/* An array of struct served, in the order of `addresses`. It stops early at one whose workspace is
 * `folder` itself, since none can be nearer. */
GArray *workspaces_discover(const struct asker *asker, char **addresses, const char *folder);
/* Sets `nearest` to the innermost that holds `folder`, which is resolved, or to null. Fails if that
 * one is down, or if one that is down could be nearer. */
bool workspaces_nearest(const GArray *all, const char *folder, const struct served **nearest,
                        GError **error);
/* Why the user cannot use one that is down or closed to them. The refusal is asked for, so that the
 * toolworker logs it. */
char *workspace_problem(const struct asker *asker, const struct served *served);
