/* What the keeper knows of git's files, by gitrepository-layout(5) and gitformat-index(5). A
 * `depth` is an entry's git_depth. */
#pragma once

#include <sys/stat.h>

#include "toolworker/host/keeper/contents.h"

/* Whether git would take the open folder for a git directory, whatever its name. */
bool git_is_directory(int fd);
/* Whether a file of this name has a part in that. */
bool git_makes_directory(const char *name);

/* The path's name within its git directory, which is "" itself. */
const char *git_name(const char *path, int depth);
char *git_directory(const char *path, int depth);

/* Whether it is git's own, and so shown to nobody. */
bool git_is_internal(const char *path, int depth);
/* Whether it is named by its content: more change nothing, and later work may use them. */
bool git_is_object(const char *path, int depth);
bool git_is_ref(const char *path, int depth);
bool git_is_index(const char *path, int depth);
/* Whether it only tells what git has done, and is no part of the repository's state. */
bool git_is_trace(const char *path, int depth);
/* What a user calls the file of this name in a git directory. */
char *git_title(const char *name);
/* It means that a git is at work, so it must never be restored. */
bool git_is_lock(const char *path, int depth);

enum {
	/* That are read into memory. */
	LARGEST_GIT_INDEX = 128 << 20,
	LARGEST_REF_FILE = 64 << 20,
};

struct git_index {
	unsigned char digest[HASH_SIZE]; /* of all but the cache, which `git status` refreshes */
	int64_t newest;                  /* the latest mtime in that cache, in seconds */
	GHashTable *folders; /* if not null, it gains those that hold files, dot files apart */
};

/* False unless it is understood in full. */
bool git_index_parse(const GString *bytes, struct git_index *index);

/* git_history.c. Whether one of the commits, or an ancestor, has this file at this path. `commits`
 * has an id at the start of each line that counts. Each object is checked against its id. */
bool git_history_has(int directory, const char *commits, const char *path, mode_t mode,
                     const GString *bytes);
