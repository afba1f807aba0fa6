/* Files that make the user's own tools run code, outside the jail. Nothing here touches a file.
 * Paths are relative to the workspace, and name anything but a folder: a file or a link. */
#pragma once

#include "policy/policy.h"

/* Both are the policy's own strings; both are null if nothing is guarded. */
struct guard {
	const char *rule;
	const char *reason;
};

/* Whether changes to the path are for guard_of_change() to judge. */
bool guard_watches(const Policy *policy, const char *path);
/* Whether the folder lies on the way to such a path, by a name that a guard spells out. */
bool guard_looks_into(const Policy *policy, const char *folder);

/* The guard that forbids creating or altering the path in this way. A text is empty if nothing was
 * there, and null for a link or what cannot be read. `*detail` may be set to a printable name for
 * what changed; free it. */
struct guard guard_of_change(const Policy *policy, const char *path, const GString *before,
                             const GString *after, char **detail);
/* For a git configuration: `after`, with only the forbidden settings as they were `before`. Null if
 * nothing else has changed, or if it is no such file, so that `before` is what to put back. */
GString *guard_repair_config(const Policy *policy, const char *path, const GString *before,
                             const GString *after);
