/* The user's download caches. A jail reads them, and what it adds goes to a layer of its own. */
#pragma once

#include "toolworker/shared/plan.h"

void plan_caches(Plan *plan);
/* Whether the variable moves one of them. The jail has each in its usual place. */
bool moves_a_cache(const char *variable);
/* Where pnpm, outside the jail, keeps this workspace's packages; null if that cannot be used. */
char *pnpm_store(const Plan *plan);
/* For a jail that can be lent no cache. */
void tell_of_pnpm_store(Plan *plan);
