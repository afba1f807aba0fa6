/* What a command did that would have ended otherwise outside, though nothing failed. */
#pragma once

#include "policy/policy.h"
#include "toolworker/shared/jail.h"

/* How things stood after the last command. */
struct differences {
	GHashTable *names; /* the time of each in the folders that only look like the host's */
	off_t git_log_size;
	int64_t ended; /* by the monotonic clock; at first, when the jail began */
	bool failed;
};

/* Before each command. `command` may be null. */
void differences_look(struct differences *last, const struct jail *jail, const char *command);
/* After it. Adds sentences to `notes`. */
void differences_note(struct differences *last, const struct jail *jail, const Policy *policy,
                      const char *command, bool failed, GPtrArray *notes);
