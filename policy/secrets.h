/* Which files in the workspace no tool may read. */
#pragma once

#include "common/error.h"

/* A pattern without a slash matches a name at any depth; one with a slash matches from the top of
 * the workspace. Either way, a folder's contents go with it. */
struct secrets {
	const char *const *hide; /* beside .env files */
	const char *const *show; /* exceptions to both */
};

/* `path` is relative to the workspace. */
bool is_secret(const struct secrets *secrets, const char *path, bool is_folder);
/* Refuses a pattern that would hide less than it seems to. */
bool secrets_check(const struct secrets *secrets, GError **error);
