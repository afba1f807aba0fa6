/* Adding the host's files to a plan. Every way in is checked here. */
#pragma once

#include <sched.h>

#include "toolworker/shared/plan.h"

/* Adds an exposure, unless it would reveal what is private. `what` names its origin in errors. */
bool plan_expose(Plan *plan, const char *what, const char *path, enum exposure_flags flags,
                 GError **error);

/* For what the user has not named but their programs need: shows it read-only, under the name given
 * and its real one, with any login files at its top masked. False, and nothing is shown, if it
 * is missing or private, or if a tool could have laid the way to it. */
bool plan_show(Plan *plan, const char *path);
/* Whether the jail will find the host's file under this name. */
bool plan_shows(Plan *plan, const char *path);

/* The path without links; null if the way there passes a place where tools can write. */
char *plan_resolve(const Plan *plan, const char *path);
/* Whether it is the home, holds it, or is a folder in it that is not just one program's. */
bool plan_is_personal(const Plan *plan, const char *path);

void plan_mask(Plan *plan, const char *path, enum mask_kind kind, const char *text);
/* Returns the sentence, which the plan owns. */
const char *plan_leave_out(Plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds the sentence to the result of each command that has one of the words, which spaces separate.
 * `key` is the setting that would mend it. */
void plan_tell(Plan *plan, const char *words, const char *key, const char *sentence);
#define GIT_WRITES "commit push" /* where git's hooks and settings count most */

/* Where the planner's helpers should run: on any processor but its own. In a virtual machine Linux
 * often has them wait there while another is idle. Linux refuses the set if it is empty. */
cpu_set_t other_processors(void);
/* Returns when plan->public_etc is known. */
void plan_await_survey(Plan *plan);

/* The existing paths that `pattern`, which may have braces or be null, matches below `folder`. */
char **paths_matching(const char *folder, const char *pattern);
/* The start of a small file; null unless it is a regular one that can be read. */
char *read_start(const char *path, size_t most);
/* If `text`, which may be null, holds a private key, wipes it and returns true. */
bool wipe_if_key(char *text);

enum {
	LARGEST_BUNDLE = 4 << 20 /* of certificates */
};
