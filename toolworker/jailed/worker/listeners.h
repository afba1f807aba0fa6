/* Notices when a background job starts to listen on a port, so that the person can be told. */
#pragma once

#include "common/rpc.h"
#include "toolworker/shared/network.h"

typedef struct Listeners Listeners;

/* Sends `monitor` a "listening" notification for each new port but those of the jail's own doors.
 */
Listeners *listeners_new(sd_event *loop, Rpc *monitor, const struct network *network);
/* No event tells of listen(), so it polls, and only while there are jobs. */
void listeners_watch(Listeners *listeners, bool has_jobs);
