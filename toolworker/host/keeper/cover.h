/* What undo covers, what is only guarded, and what must never be read. */
#pragma once

#include "toolworker/host/keeper/mirror.h"
#include "toolworker/shared/walk/ignore.h"

bool is_guarded(const struct mirror *mirror, const char *path);
/* Whether a folder that lies in an uncovered one must still be watched. */
bool may_hold_guarded(const struct mirror *mirror, int parent, const char *path);

/* Whether the jail hides it. */
bool is_hidden(const struct mirror *mirror, const char *path, bool is_folder);
/* The jail hides a link's target in its place. Call this for each link before reading any file. */
void note_link(struct mirror *mirror, int parent, const char *path);

/* For a folder in a covered one: 0 if it is covered too, or else the gap. */
int64_t folder_cover(const struct mirror *mirror, const char *path, enum ignored ignored);
