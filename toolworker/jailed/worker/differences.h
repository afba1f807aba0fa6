/* What a command did that would have ended otherwise outside, though nothing failed. */
#pragma once

#include "policy/policy.h"
#include "toolworker/shared/jail.h"

/* How things stood after the last command. */
struct differences {
	GHashTable *names; /* the time of each in the folders that only look like the host's */
	off_t git_log_size;
	struct timespec began;
	int64_t ended; /* by the monotonic clock; at first, when the jail began */
	bool failed;
};

/* Before each command. */
void differences_look(struct differences *last, const struct jail *jail);
/* After it. Adds sentences to `notes`. `command` may be null. */
void differences_note(struct differences *last, const struct jail *jail, const Policy *policy,
                      const char *command, bool failed, GPtrArray *notes);
