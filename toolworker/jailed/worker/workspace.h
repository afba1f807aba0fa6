/* Paths as a model gives them, resolved by the kernel and never beyond the workspace. */
#pragma once

#include "common/error.h"
#include "toolworker/tool.h"

struct jail;

struct workspace {
	int fd;
	const char *path;  /* absolute, without links */
	const char *alias; /* the path as the user gave it, if that differs */
	/* The jail's root, for the absolute paths beyond the workspace that file tools take. Its
	 * own `path` is empty. */
	const struct workspace *root;
	const struct jail *jail;
};

/* The path relative to the workspace, with `.`, `..` and links resolved as far as it exists; "."
 * for the workspace itself. */
char *workspace_resolve(const struct workspace *workspace, const char *path, GError **error);

/* The root if `path` is absolute and lies in the jail's scratch folders, or in what the user has
 * listed for this use; otherwise the workspace. */
const struct workspace *workspace_for(const struct workspace *workspace, const char *path,
                                      bool to_write);
