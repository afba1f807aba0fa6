/* The environment that toolworker keeps, and the one that it builds for commands. */
#pragma once

#include "toolworker/shared/plan.h"

/* Wipes the inherited environment from memory, so that no key reaches a forked process. What
 * toolworker itself reads stays, and so do the variables that `passed` names. */
void environment_shed(const char *const *passed);

/* Built from nothing. Each of `passed` is NAME, to take the inherited value, or NAME=VALUE. */
char **environment_for_jail(const Plan *plan, const char *const *passed, GError **error);
