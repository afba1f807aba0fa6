/* Telling what a tool made from what it moved out of an ignored folder. Undo cannot put the second
 * kind back there, so to remove it would be to remove the only copy. */
#pragma once

#include "toolworker/host/keeper/mirror.h"

/* The moment to compare with next time. Take it before looking at the workspace. */
int64_t arrivals_clock(void);
/* Whether a new path is an old file or folder that the mirror knew under no other name. */
bool arrived_from_uncovered(const struct mirror *mirror, const struct finding *found);
