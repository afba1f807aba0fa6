/* A jail that stands, as the supervisor hands it to the worker. */
#pragma once

#include "toolworker/shared/plan.h"

/* An empty file in each jail: see jailed/worker/worktrees.h. */
#define UNSEEN_WORKTREE "/.outside-the-jail/.git"

enum {
	MOST_MASKS = 2000, /* each is a mount, and is checked before every call */
	LONGEST_STAND_IN = 64 << 10,
	MOST_FROZEN = 16,
};

/* All that a worker can ask of its supervisor: an enum mask_kind or one of these, then a path, a
 * NUL and any text. The supervisor answers with a byte, or else ends the jail. */
enum mask_request {
	/* If the hidden file holds just this text it is no secret, and the answer is 1: its
	 * stand-in is taken away. One guess is allowed for each state of the file. */
	MASK_GUESS = 'G',
	MASK_REMEMBER = 'K', /* tell later jails of this secret */
	MASK_REFRESH = 'C',  /* look again at the user's caches */
	MASK_RESTORE = '?',  /* put back the masks that the host has knocked off */

	/* See jailed/worker/freeze.h. The answer is 1 if it was done. */
	FREEZE_BIND = '(', /* a folder at the workspace's top, by its name */
	FREEZE_ON = '+',
	FREEZE_OFF = '-',
	FREEZE_UNBIND = ')',
};

struct jail {
	const Plan *plan;
	int monitor, supervisor; /* sockets */
	const char *tmp, *home;
	char **environment;
	int workspace, tasks;
	int cgroup;            /* a runner joins it by writing here; -1 without a limit on memory */
	GPtrArray *remembered; /* the secrets that earlier jails told of */
	json_t *left_out;      /* sentences, beyond the plan's */
	json_t *frozen;        /* the inode of each folder that is bound for freezing, by name */
	GPtrArray *masks;      /* of struct mask: the worker's own list */
};

/* Whether the path exists, and nothing is mounted on it. */
bool path_lacks_mount(int folder, const char *path);
