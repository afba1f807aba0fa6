/* What git needs from outside the workspace. */
#pragma once

#include "toolworker/shared/plan.h"

/* A .gitconfig with the user's name and address, and nothing else of theirs. */
char *git_identity(const Plan *plan);

/* If the workspace is a linked worktree or a submodule: the repository outside it, else null.
 * A tool can write the workspace's .git file, so the repository must point back. */
char *git_outside_repository(const char *workspace);
