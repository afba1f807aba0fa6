/* A jail that stands, as the supervisor hands it to the worker. */
#pragma once

#include <time.h>

#include "toolworker/shared/plan.h"

/* A mount over one path: it hides a secret, or makes git's hooks read-only. */
struct mask {
	char *path;
	bool hides;                     /* or else it only forbids writing */
	struct timespec folder_changed; /* as the worker last saw it */
};

/* Each is a mount, and is checked before every call. */
enum {
	MOST_MASKS = 2000
};

/* All that a worker can ask of its supervisor, none of which shows the jail more. A request is one
 * of these bytes and a path. The supervisor answers with a byte, or else ends the jail. */
enum mask_request {
	MASK_HIDE = 'H',
	MASK_READ_ONLY = 'R',
	MASK_RESTORE = '?', /* no path: put back the masks that the host has knocked off */
};

struct jail {
	const Plan *plan;
	int monitor, supervisor; /* sockets */
	const char *tmp, *home;
	char **environment;
	int workspace, tasks;
	int cgroup;    /* a runner joins it by writing here; -1 without a limit on memory */
	GArray *masks; /* of struct mask */
};

/* Whether the path exists, and nothing is mounted on it. */
bool path_lacks_mount(int folder, const char *path);
