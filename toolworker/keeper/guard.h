#pragma once

#include "toolworker/keeper/mirror.h"

/* If a guard forbids the change, reverses it, keeps it in the journal, and returns true. */
bool guard_put_back(struct mirror *mirror, const struct finding *found);
