/* The distribution's programs, and what they read. */
#pragma once

#include "toolworker/shared/plan.h"

/* Also fills in plan->public_etc. */
bool expose_system(Plan *plan, GError **error);
