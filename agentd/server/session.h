/* A session is a thread that serves ACP's session/ methods for one conversation. It speaks JSON-RPC
 * with the main thread over a socket pair, so the two share nothing that changes but the store
 * and one counter. */
#pragma once

#include "agentd/conversation/store.h"
#include "agentd/server/user.h"
#include "agentd/settings.h"

/* Notifications from the main thread. After either, the session answers what it was asked, closes
 * its socket and ends. */
#define SESSION_END "end"       /* cancels the work under way */
#define SESSION_FINISH "finish" /* lets running calls end first */

enum {
	ACP_NOT_FOUND = -32002
};

/* `fd` gets the main thread's end of the pair. Join the thread once that has closed. */
GThread *session_start(Settings *settings, Store *store, const char *id, struct user *user, int *fd,
                       GError **error);
