#pragma once

#include "common/error.h"

/* Forks, and returns in the child, which has a client on its stdin and stdout. That is the parent:
 * it has a jail built and the log tried, as doctor does, and exits with whether calls would run. */
bool check_jail(GError **error);
