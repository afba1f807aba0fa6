#pragma once

#include <string.h>

#include "toolworker/shared/walk/ignore.h"

/* Reads the rules afresh. The path need not exist. */
static inline bool path_is_ignored(int top, const char *path, bool is_folder)
{
	g_autofree char *folder = g_strndup(path, (strrchr(path, '/') ?: path) - path);
	g_autoptr(Ignore) ignore = ignore_load(top, folder);

	return *path && ignore_check(ignore, path, is_folder);
}
