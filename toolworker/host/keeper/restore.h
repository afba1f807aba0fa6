/* The only code outside the jail that writes to the workspace. It follows no link. */
#pragma once

#include "toolworker/host/keeper/entry.h"

/* Makes the path what `state` says, replacing a file, a link or an empty folder that is in the way.
 * Either it happens whole or the path stays as it was. Missing folders above it are made. */
bool restore_path(Store *store, int top, const char *path, struct state state, GError **error);
/* Removes what a crash in the middle of that may have left. */
void restore_clear_up(int top, const char *path);
