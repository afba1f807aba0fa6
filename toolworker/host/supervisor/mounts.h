/* Bind mounts that follow no link, since a tool may have made it. Failures leave errno. */
#pragma once

#include <stdbool.h>

/* A descriptor that only names the place. */
int open_place(int folder, const char *path);
/* A detached copy of the mounts at and below `place`, with these MOUNT_ATTR_ flags added. */
int copy_tree(int place, unsigned attributes);
bool attach_tree(int tree, int place);
/* A new file system, detached. `options` are pairs of a name and a value, which is empty for a
 * flag. */
int new_tree(const char *type, const char *const *options);
