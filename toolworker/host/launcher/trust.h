/* Having the jail's programs trust the certificate that the injector shows them. */
#pragma once

#include "toolworker/shared/plan.h"

/* Adds files to the jail's /etc, and variables that name them. `ca` is PEM text. Beside it each
 * client trusts what its own variable named, or else the file `bundle`. */
void trust_in_jail(Plan *plan, const char *own_ca, const char *bundle);
