/* One client, as the launcher sees it: a monitor, and the processes that the monitor orders. */
#pragma once

#include <sys/socket.h>

#include "common/scope.h"
#include "toolworker/host/launcher/loading.h"

struct connections {
	GPtrArray *all;         /* each leaves it when its monitor has gone */
	const Settings *latest; /* which says who has access, even to older connections */
	bool eager;
	/* The keeper that new connections share. Once its socket is closed, it ends with its last.
	 */
	int keeper;
	bool keeper_may_stay;
	Settings *keepers_settings;
	ino_t keepers_workspace;
};

struct connection {
	struct connections *connections;
	Settings *settings;
	struct ucred peer;
	pid_t monitor;
	sd_event_source *orders;
	int handover; /* from the next jail to its proxy, or -1 */
	int budget;   /* shared by all its user's monitors */
	/* The proxy's sockets to the monitor and the supervisor, until either has work for it. */
	sd_event_source *unborn_proxy[2];
};

/* How many the user has. `any`, unless null, gets one of them. */
unsigned connections_of(const struct connections *connections, uid_t uid,
                        const struct connection **any);

/* Forks a monitor for the client, whose descriptors stay the caller's to close. */
bool connection_start(struct connections *connections, sd_event *loop, Settings *settings,
                      const struct ucred *peer, int in, int out, GError **error);
void connection_free(void *data);
void connections_dismiss_keeper(struct connections *connections);
