#pragma once

#include "toolworker/shared/jail.h"

/* Writes the user's settings into the jail's home, and removes the copies of those that they no
 * longer have. */
bool home_files_write(const struct jail *jail, GError **error);
