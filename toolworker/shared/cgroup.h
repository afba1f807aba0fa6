/* jail.max_memory. Only a cgroup caps memory as a whole: resource limits break Java, node and ASan.
 * Each jail gets one, for its runners. The worker stays outside it, so it is never the one killed.
 */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* For the launcher: takes over the cgroup that it runs in, once. Returns its folder. */
const char *cgroup_claim(GError **error);
/* Removes those of jails that have ended. */
void cgroup_sweep(void);

/* For the supervisor: makes one, and opens the file by which a process joins it. */
bool cgroup_make(const char *parent, int64_t max_memory, int *entrance, GError **error);
