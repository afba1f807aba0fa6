/* One client, as the launcher sees it: a monitor, and the processes that the monitor orders. */
#pragma once

#include <sys/socket.h>

#include "common/scope.h"
#include "toolworker/launcher/settings.h"

struct connection {
	GPtrArray *all; /* which it leaves when its monitor has gone */
	Settings *settings;
	struct ucred peer;
	pid_t monitor;
	sd_event_source *orders;
	int handover; /* from the next jail to its proxy, or -1 */
};

/* Forks a monitor for the client, whose descriptors stay the caller's to close. */
bool connection_start(GPtrArray *all, sd_event *loop, Settings *settings, const struct ucred *peer,
                      int in, int out, GError **error);
void connection_free(void *data);
