/* What git needs from outside the workspace. */
#pragma once

#include "toolworker/shared/plan.h"

/* For a linked worktree, a submodule or a repository's subfolder. Fills in plan->top,
 * plan->repository and plan->git_directory. */
bool expose_repository(Plan *plan, GError **error);
/* The .git file of each other worktree, without which git would take that for deleted. */
void expose_worktrees(Plan *plan);
