/* git takes a worktree that it cannot see for deleted, and prunes its index and its HEAD. The plan
 * shows those that the workspace's repository had at the start; this protects all others. */
#pragma once

#include "toolworker/shared/jail.h"

struct worktrees {
	GPtrArray *repositories;
	GHashTable *known; /* the records in their `worktrees` folders */
};

struct worktrees worktrees_new(const Plan *plan);
/* Before a command. A worktree that is new and cannot be seen is the user's. */
bool worktrees_protect(struct worktrees *worktrees, const struct jail *jail, GError **error);
