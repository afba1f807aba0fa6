/* The environment that toolworker keeps, and the one that it builds for commands. */
#pragma once

#include "toolworker/shared/plan.h"

/* Wipes the inherited environment from memory, so that no key reaches a forked process. What
 * toolworker itself reads stays, as do those preferences and the variables that `passed` names. */
void environment_shed(const char *const *passed);
bool environment_is_shed(void);

/* Built from nothing but the user's harmless preferences, whose files it adds to the plan. Each of
 * `passed` is NAME, to take the inherited value, or NAME=VALUE. */
char **environment_for_jail(Plan *plan, const char *const *passed, GError **error);
/* After environment_shed(): a memory file that holds what $https_proxy did, or -1. */
int environment_upstream(void);
