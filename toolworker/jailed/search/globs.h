/* The globs of the search tools: wildcards, with braces for alternatives. */
#pragma once

#include "common/error.h"
#include "toolworker/shared/walk/wildcard.h"

typedef GPtrArray Globs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Globs, g_ptr_array_unref)

Globs *globs_new(void);
/* Adds `pattern` as seen from `folder`, a plain path. With `any_depth`, an alternative that has no
 * slash matches in the folders below too. Fails on a pattern too big to expand. */
bool globs_add(Globs *globs, const char *folder, const char *pattern, bool any_depth,
               GError **error);

/* Whether one of wildcard.h's tests holds for any alternative. */
bool globs_any(const Globs *globs, bool (*test)(const Wildcard *, const char *), const char *path);
