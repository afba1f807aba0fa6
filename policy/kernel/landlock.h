/* Landlock, at whatever ABI the kernel has. All that it can govern is refused unless granted. */
#pragma once

#include "common/error.h"

enum grant {
	GRANT_READ = 1 << 0,
	GRANT_WRITE = 1 << 1, /* with creating, renaming and removing */
	GRANT_RUN = 1 << 2,
	GRANT_DEVICE = 1 << 3,  /* write to and control devices that exist */
	GRANT_CONNECT = 1 << 4, /* to sockets that were made outside the ruleset */
	GRANT_LIST = 1 << 5,    /* names alone */
};

enum {
	LANDLOCK_ABI_TRUNCATE = 3,
	LANDLOCK_ABI_SIGNAL_SCOPE = 6,
	LANDLOCK_ABI_UNIX_SOCKETS = 9,
};

/* 0 if the kernel has no Landlock. */
int landlock_abi(void);

/* With `any_socket`, connecting to Unix sockets is left ungoverned. */
bool landlock_begin(bool any_socket, int *ruleset, GError **error);
/* A path that does not exist is passed over. */
bool landlock_grant(int ruleset, const char *path, enum grant grants, GError **error);
/* For a path below `folder`. It also passes over a link, and a path that is out of reach. */
bool landlock_grant_below(int ruleset, int folder, const char *path, enum grant grants,
                          GError **error);
bool landlock_enforce(int ruleset, GError **error);
