/* Whether a path that a command names is in a [paths] section. */
#pragma once

#include "policy/sections.h"

/* `path` is absolute and normal, and may be a file name pattern. */
bool paths_include(const struct section *paths, const char *path, const struct place *place);
/* Fails if an entry could never match. */
bool paths_check(const struct section *paths, GError **error);

/* As fnmatch(), but quick for the usual pattern that has no wildcard. */
bool wildcard_matches(const char *pattern, const char *text, int flags);
