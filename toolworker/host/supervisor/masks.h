/* Mounts over single paths: masks that hide secrets, and read-only views of git's hooks.
 * A mount is lost when the host replaces the file beneath it, so covers need looking after. */
#pragma once

#include "toolworker/host/supervisor/jail.h"

struct cover {
	char *path;
	bool hides;                     /* or else it only forbids writing */
	struct timespec folder_changed; /* as the worker last saw it */
};

/* For the warden, which alone can mount. */
bool covers_place(struct jail *jail, GError **error);
bool covers_restore(struct jail *jail, GError **error);

/* For the worker, before each call: has the warden restore any that are missing. */
bool covers_ensure(const struct jail *jail, GError **error);
