/* One file's matching lines as grep shows them: numbered, clipped, and with lines around them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "toolworker/jailed/search/matcher.h"

struct excerpt {
	GString *out;
	const char *path;
	size_t context; /* lines on each side of a match */
	size_t room;    /* nothing more is added once `out` is longer */

	size_t line;       /* how many have been passed */
	size_t last_shown; /* its number, or 0 */
	size_t last_match;
};

/* Between them, these two must be given every line in turn, up to the last that may be shown. */
void excerpt_pass(struct excerpt *excerpt, const char *lines, const char *end);
/* The lines from `earlier` up to the hit are those just passed, or as many as are still at hand. */
void excerpt_match(struct excerpt *excerpt, const char *earlier, const struct hit *hit);

static inline bool excerpt_is_full(const struct excerpt *excerpt)
{
	return excerpt->out->len > excerpt->room || excerpt->room == 0;
}

/* Goes back from the start of a line by `*count` lines, but not beyond `first`, and leaves in
 * `*count` how many it was. */
const char *lines_back(const char *first, const char *line, size_t *count);
