#pragma once

#include <sys/socket.h>

#include "toolworker/shared/settings.h"

struct monitor_start {
	struct ucred peer;
	int in, out;
	int launcher;
	int budget;      /* a memory file that all this user's monitors share, at first empty */
	unsigned others; /* how many connections the user has already */
	bool eager;      /* the jail is wanted, and the client need not wait for it */
};

/* Serves one client. Exits with EXIT_USAGE if it could not begin to. */
G_NORETURN void monitor_main(const Settings *settings, const struct monitor_start *start);
