/* The distribution's programs, and what they read. */
#pragma once

#include "toolworker/shared/plan.h"

/* Also starts a thread, so the caller must plan_await_survey() before it forks. */
bool expose_system(Plan *plan, GError **error);
