/* What one user holds of agentd's memory, over all their connections. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "common/channel.h"

enum {
	BUFFER_LIMIT = 64 << 20, /* bytes of messages that are half read or half sent */
	QUEUED_LIMIT = 64 << 20, /* memory for unanswered requests; more are refused */
};

struct user {
	GPtrArray *all; /* the server's list, which it leaves with its last client */
	uid_t uid;
	struct budget buffers; /* messages that are half read, or half sent */
	size_t queued;         /* in requests that no session has answered yet */
	atomic_size_t history; /* in open conversations; the sessions' threads keep this one */
};
