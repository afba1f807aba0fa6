/* Which files in the workspace no tool may read. */
#pragma once

#include "common/error.h"

/* A pattern without a slash matches a name at any depth, and one with a slash matches from the top
 * of the workspace, unless it is absolute. Either way, a folder's contents go with it. */
struct secrets {
	const char *workspace;
	char **hide; /* beside .env files */
	char **show; /* exceptions to both */
};

/* Spells out ~ and the links in absolute patterns. Refuses a pattern that would hide less than it
 * seems to. `workspace` is borrowed. */
bool secrets_init(struct secrets *secrets, const char *workspace, const char *home,
                  const char *const *hide, const char *const *show, GError **error);
void secrets_clear(struct secrets *secrets);

/* `path` is relative to the workspace; or else absolute, outside it, and without links. */
bool is_secret(const struct secrets *secrets, const char *path, bool is_folder);
/* Whether it is one that jail.hide names, rather than just a .env file. */
bool is_named_secret(const struct secrets *secrets, const char *path);
