/* A range of lines from a file of any size, in constant memory. */
#pragma once

#include "common/error.h"

/* Appends up to `limit` lines, from line `first`, as they are. If it stops early, it says how to
 * go on. */
bool append_lines(GString *out, int fd, int64_t first, int64_t limit, GError **error);
