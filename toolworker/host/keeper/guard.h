#pragma once

#include "toolworker/host/keeper/mirror.h"

/* If a guard forbids the change, reverses it, keeps it in the journal, and returns true. */
bool guard_put_back(struct mirror *mirror, const struct finding *found);

/* Whether it is a folder that its owner, and so the keeper, cannot look into. */
bool is_closed(mode_t mode);
/* A tool that closed a folder would hide what it had done there, so this opens it again, and says
 * whether it did. `parent` holds the folder, or is the folder if that is the workspace. */
bool guard_keep_open(struct mirror *mirror, int parent, const char *path);
