#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Kills and reaps every descendant of this process, which must be a subreaper, so that neither
 * setsid() nor a double fork gets away. Children that `spare` accepts stay, with theirs. */
void descendants_end(bool (*spare)(pid_t child, void *context), void *context);
