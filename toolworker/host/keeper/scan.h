#pragma once

#include "toolworker/host/keeper/mirror.h"

/* Compares each path, and all below it, with the mirror. Folders and deletions are recorded at
 * once; files that may have changed join mirror->unread. */
void scan_paths(struct mirror *mirror, GTree *paths);
