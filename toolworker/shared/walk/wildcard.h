/* One pattern for relative paths: `*`, `?`, classes, backslash escapes, and `**` as a whole name.
 * Matching takes polynomial time whatever the pattern, and a leading dot is nothing special. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum dialect {
	/* As in .gitignore: `?` and a class stand for one byte. */
	DIALECT_GIT,
	/* They stand for one character, and a name such as `[id]` also matches itself. */
	DIALECT_GLOB,
};

typedef struct Wildcard Wildcard;

Wildcard *wildcard_new(const char *pattern, enum dialect dialect);
void wildcard_free(Wildcard *wildcard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wildcard, wildcard_free)

bool wildcard_fits(const Wildcard *wildcard, const char *path);
/* Whether a path below the folder could match. */
bool wildcard_reaches_below(const Wildcard *wildcard, const char *folder);
/* Whether the pattern spells out the last name of `path`, in a place that `path` can reach. */
bool wildcard_names(const Wildcard *wildcard, const char *path);
/* Whether the pattern takes all that a folder holds, as it does if its last name is just stars. */
bool wildcard_takes_all(const Wildcard *wildcard);

/* The first and last bytes of the last name of every path that matches; 0 where they vary. */
struct ends {
	char first, last;
};
struct ends wildcard_ends(const Wildcard *wildcard);
