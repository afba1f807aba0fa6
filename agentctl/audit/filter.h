/* Which part of the audit log the user asked for. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/json.h"

struct filter {
	/* As typed; null lets everything pass. */
	char *since, *until, *user, *tool, *outcome, *conversation;

	/* Set by filter_settle(). */
	time_t from, to;
};

bool filter_settle(struct filter *filter, GError **error);
bool filter_is_set(const struct filter *filter);
/* Judges an entry, as in entries.h, by its first record and its outcome. */
bool filter_passes(const struct filter *filter, const json_t *entry);
