/* The syntax of git's configuration files, as git-config(1) gives it. Includes are not followed. */
#pragma once

#include <glib.h>

/* Maps each key, spelled as by `git config --list`, to its values: a null-terminated GPtrArray.
 * `text` ends in NUL. Null if it is malformed. */
GTree *git_config_parse(const char *text, size_t length);
/* `after`, but with the values that a set of keys had in `before`. Null if either is malformed. */
GString *git_config_revert(const GString *before, const GString *after, GHashTable *keys);
