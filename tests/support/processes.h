/* Finding the processes that a test's own program started. */
#pragma once

#include "tests/support/scratch.h"

/* The `index`th child, oldest first; 0 if there is none. */
pid_t child_of(pid_t parent, size_t index);
/* All below it, as pid_t. */
GArray *descendants_of(pid_t parent);
/* The first below it that has this name, or 0. */
pid_t process_named(pid_t parent, const char *name);
/* False for a zombie too. */
bool is_alive(pid_t pid);
bool any_is_alive(const GArray *pids);
/* A line of /proc/PID/status, from after its tab; empty if the process has gone. Free it. */
char *status_of(pid_t pid, const char *field);
