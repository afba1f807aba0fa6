/* Files that make the user's own tools run code, outside the jail. Nothing here touches a file.
 * Paths are relative to the workspace, and name anything but a folder: a file or a link. */
#pragma once

#include "policy/policy.h"

/* Both are the policy's own strings; both are null if nothing is guarded. */
struct guard {
	const char *rule;
	const char *reason;
};

/* The guard that forbids creating or altering the path at all. */
struct guard guard_of_path(const Policy *policy, const char *path);

/* Whether changes to the path are for guard_of_git_config() to judge. */
bool guard_watches_git_config(const Policy *policy, const char *path);

/* The guard that forbids this change to a git configuration file. A text is empty if the file was
 * not there. If there is a guard, `*setting` names what changed, printably; free it. */
struct guard guard_of_git_config(const Policy *policy, const char *path, const GString *before,
                                 const GString *after, char **setting);

/* The lines to put in a policy file to switch the guard off. */
char *guard_how_to_allow(const char *rule);
