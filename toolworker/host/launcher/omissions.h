/* What programs would use outside, and pass over without a word when the jail lacks it. */
#pragma once

#include "toolworker/shared/plan.h"

/* Has `doctor` name each, and the result of a command that it may matter to. Nothing is shown on
 * their account, since a tool could have laid most of them. Call it once all is exposed. */
void tell_omissions(Plan *plan);
