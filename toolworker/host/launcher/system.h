/* The distribution's programs, and what they read. */
#pragma once

#include "toolworker/shared/plan.h"

/* Also starts plan->etc_survey, which the caller must join before it forks. */
bool expose_system(Plan *plan, GError **error);
