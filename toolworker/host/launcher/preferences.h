/* The user's settings for git and for package managers, on their way to the jail's home. A child
 * process reads them, so that their logins never lie in memory that a jail inherits. */
#pragma once

#include "toolworker/shared/plan.h"

struct preferences {
	pid_t reader;
	int fd;
};

/* Starts that child, which works while the rest of the plan is made. */
bool preferences_begin(const Plan *plan, struct preferences *preferences, GError **error);
/* Fills in plan->home_files and plan->signs_commits, and shows the files that the settings name. */
bool preferences_finish(Plan *plan, const struct preferences *preferences, GError **error);
