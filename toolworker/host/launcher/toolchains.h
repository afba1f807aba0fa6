/* The programs and libraries of the host's that every jail can read. */
#pragma once

#include "toolworker/shared/plan.h"

bool expose_system(Plan *plan, GError **error);
/* The user's own toolchains, without their credentials. Also fills in plan->search_path. */
void expose_toolchains(Plan *plan);
