/* What glob and grep share: which paths a search takes in, and the account of those it leaves out.
 */
#pragma once

#include <stdatomic.h>

#include "toolworker/jailed/search/globs.h"
#include "toolworker/jailed/search/results.h"
#include "toolworker/jailed/worker/workspace.h"
#include "toolworker/shared/walk/walk.h"

enum {
	SEARCH_BUDGET = 32 << 10, /* bytes of results */
	SEARCH_THREADS = 12,      /* at most */
};

struct search {
	const struct workspace *workspace;
	const char *start; /* a folder, from workspace_resolve() */
	Globs *wanted;     /* null for everything */
	Globs *unwanted;   /* null for nothing */
	/* Called by several threads at once. A few failures do not end the search. */
	bool (*found)(const struct walk_entry *entry, void *data, GError **error);
	void *data;

	/* The rest starts as zero. */
	atomic_size_t ignored, unreadable, failures;
	atomic_bool finished; /* it came to every path */
	GMutex lock;          /* over the next two */
	char *first_unreadable;
	GError *first_error;
};

void search_clear(struct search *search);
#define auto_search __attribute__((cleanup(search_clear)))

/* Finds what is wanted, but .git and ignored paths only where `start` or `wanted` names them.
 * Fails if the start cannot be opened, or if `found` ever did. */
bool search_run(struct search *search, GError **error);

/* Notes a path that could not be read, and an errno value. */
void search_unreadable(struct search *search, const char *path, int cause);
/* Appends a line on what could not be read, and if nothing was found, one on what was ignored. */
void search_explain(const struct search *search, bool found_any, GString *out);

/* What follows the workspace's own path in an absolute glob; null if it does not begin so. */
const char *glob_within(const struct workspace *workspace, const char *glob);
