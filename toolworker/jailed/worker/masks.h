/* Finding the workspace's secrets and git hooks. Only the supervisor can mount, so it is sent their
 * paths. Under Landlock alone there are no masks. */
#pragma once

#include "toolworker/shared/jail.h"

/* Before the first call. */
bool masks_place(const struct jail *jail, GError **error);
/* Before each call: has any that are missing put back. */
bool masks_ensure(const struct jail *jail, GError **error);
