/* Paths as a model gives them, resolved by the kernel and never beyond the workspace. */
#pragma once

#include "common/error.h"
#include "toolworker/tool.h"

struct workspace {
	int fd;
	const char *path;  /* absolute, without links */
	const char *alias; /* the path as the user gave it, if that differs */
	/* Where commands' long output is kept. read_file and grep accept paths in it. */
	const struct workspace *saved_output;
};

/* The path relative to the workspace, with `.`, `..` and links resolved as far as it exists; "."
 * for the workspace itself. */
char *workspace_resolve(const struct workspace *workspace, const char *path, GError **error);

/* The saved output if `path` lies there, and otherwise the workspace. */
const struct workspace *workspace_or_saved_output(const struct workspace *workspace,
                                                  const char *path);
