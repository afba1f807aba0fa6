#pragma once

#include "common/error.h"

/* Forks. The child gets `*is_launcher`, and a client on its stdin and stdout, which is the parent:
 * that has a jail built and the log tried, as doctor does, and returns whether calls would run. */
bool check_jail(bool *is_launcher, GError **error);
