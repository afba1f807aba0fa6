/* Visits all that lies below a folder, never through a link. A folder is visited before what it
 * holds; beyond that there is no order. */
#pragma once

#include <dirent.h>

#include "common/error.h"
#include "toolworker/shared/walk/ignore.h"

/* Valid during the visit alone. */
struct walk_entry {
	int folder; /* a descriptor of the folder that holds it */
	const char *name;
	const char *path;    /* relative to the top */
	unsigned char type;  /* DT_REG, DT_DIR, DT_LNK and so on; never DT_UNKNOWN */
	const Ignore *rules; /* in force in its folder */
	bool is_git;         /* it is named .git */
	unsigned thread;     /* which one is visiting, from 0 */
};

static inline enum ignored walk_ignored(const struct walk_entry *entry)
{
	return ignore_check(entry->rules, entry->path, entry->type == DT_DIR);
}

enum walk_action {
	WALK_ON,    /* enters a folder unless it is ignored or .git */
	WALK_ENTER, /* enters even those */
	WALK_SKIP,  /* does not enter */
	WALK_STOP,  /* ends the walk, though other threads may finish a visit */
};

struct walk {
	int top; /* a descriptor of the workspace; O_PATH will do */
	/* The folder to walk, relative to the top and without links or `..`. Null, "" and "." mean
	 * the top. The ignore files of the folders above it apply. */
	const char *start;
	/* The most that may visit at once. With 0 or 1, no thread is started. */
	unsigned threads;
	/* Sees every entry, those that are ignored and .git included. */
	enum walk_action (*visit)(const struct walk_entry *entry, void *data);
	/* Optional. Hears of what could not be listed, with an errno value; the walk goes on. That
	 * includes a folder whose path is longer than PATH_MAX. */
	void (*unreadable)(const char *path, int cause, void *data);
	void *data;
};

/* Fails only if the start cannot be opened. */
bool walk_tree(const struct walk *walk, GError **error);
