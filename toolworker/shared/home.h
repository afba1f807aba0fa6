/* What lasts from one jail to the next, below STATE/homes/VERSION/WORKSPACE/:
 *
 * - secrets: paths that stay hidden though they lie where no search goes; each ends in NUL
 * - UID/home/: the jail's home
 * - UID/layers/N/: what jails added to the user's caches; one N for each that runs at once
 * - UID/lock: every jail shares byte 0, and holds byte N
 *
 * With jail.home_name, UID/ is below STATE/homes/VERSION/named/NAME.OWNER/ instead.
 */
#pragma once

#include <fcntl.h>

#include "toolworker/shared/plan.h"

/* In the home. The worker adds the secrets that it hides, lest git take in a stand-in. */
#define GIT_FOLDER ".config/git"
#define GIT_IGNORE_FILE GIT_FOLDER "/ignore"

char *home_state_folder(const char *state_dir, const char *workspace);
/* `owner` is whom the jail runs as, and so whose the files are. */
char *home_named_folder(const char *state_dir, const char *name, uid_t owner);
/* Makes a user's folder, and opens its lock. */
bool home_open(const Plan *plan, uid_t user, char **folder, int *lock, GError **error);
/* Does not wait. `type` is F_RDLCK or F_WRLCK. */
bool home_lock(int lock, short type, off_t byte);
/* Makes a private folder, which root gives to the workspace's owner. */
bool home_make_folder(const Plan *plan, const char *path, GError **error);

/* Follows no link, but nothing else may be at work there. False if something is left. */
bool remove_tree(int parent, const char *name);
