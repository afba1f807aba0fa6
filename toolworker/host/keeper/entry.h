/* What the keeper knows of one path. Paths are relative to the workspace, which is "". */
#pragma once

#include <sys/stat.h>

#include "toolworker/host/keeper/store.h"

/* Why a file's bytes, or all that a folder holds, are not in the store. These are stored. */
enum gap {
	GAP_LARGE = -1,
	GAP_SECRET = -2,
	GAP_FULL = -3,
	GAP_UNREADABLE = -4,
	GAP_IGNORED = -5,
	GAP_GIT = -6,
	GAP_CROWDED = -7,
	GAP_ARRIVED = -8, /* of a path that did not exist: what came to it was not new */
};

/* Some file systems' clocks tick so slowly that a second change could get the same time. */
#define COARSEST_TICK_NS INT64_C(20000000)

int64_t nanoseconds(struct timespec time);

/* All that undo restores. */
struct state {
	mode_t mode;     /* of a file, a link or a folder; 0 for anything else, or nothing */
	int64_t content; /* a number in the store, or a gap; 0 for a covered folder */
};

struct entry {
	struct state state;
	bool guard_only; /* watched for the guards' sake, and no part of undo */
	int64_t inode, size, mtime;
	int64_t ctime; /* 0 if it cannot be trusted to show the next change */
};

/* Its content is left 0. */
struct entry entry_from_status(const struct stat *status);
/* Whether both seem to be one file with the same bytes. */
bool entry_same_file(const struct entry *a, const struct entry *b);

/* Zeroed if the path is not known. */
struct entry entry_load(Store *store, const char *path);
/* An entry without a mode removes the path. */
void entry_save(Store *store, const char *path, const struct entry *entry);
/* The known paths below a folder. */
GPtrArray *entries_below(Store *store, const char *folder);

/* A file with a gap equals nothing, since nothing is known of its bytes. */
bool state_equal(struct state a, struct state b);
/* Completes "It is not covered: ". */
const char *gap_reason(enum gap gap);

/* The folder that holds the path, and its name there. */
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Opens that folder, through no link. */
int open_parent(int top, const char *path);
