/* What each changeset changed, and what guards put back during it. */
#pragma once

#include "toolworker/host/keeper/entry.h"

struct change {
	char *path;
	int git_depth;
	struct state old, new;
	int64_t old_id, new_id; /* by entry_id(), which shows a rename for what it is */
	char *note;             /* if it was put back: the guard's name, then ": " and why */
	int64_t first_id;       /* in a net change: the first new_id */
	bool broken;            /* in a net change: someone else changed the path in between */
	bool was_open;          /* in a plan: a process had the old file open for writing */
};

/* A change that several changesets may have made is stored for each, under one number. */
void change_save(Store *store, const struct change *change, const int64_t *changesets,
                 size_t count);

enum which {
	CHANGES_MADE,
	CHANGES_PUT_BACK,
};

/* An empty array of struct change, which owns their strings. */
GArray *changes_new(void);
/* Adds a copy, with this note in place of its own. */
void changes_add(GArray *changes, const struct change *change, const char *note);
/* The net changes of the changesets in a JSON array of ids, sorted by path. They leave out the
 * objects that a repository gained, since later work may be built on those. */
GArray *changes_of_changesets(Store *store, const char *ids, enum which which);
GArray *changes_of_changeset(Store *store, int64_t id, enum which which);
/* Does that to a sorted array, and drops the changes that come to nothing. */
void changes_keep_effective(GArray *changes);
void changes_sort(GArray *changes);
/* In a sorted array; null if it is not there. */
struct change *changes_find(const GArray *changes, const char *path);
void changes_keep_only(GArray *changes, bool (*wanted)(const struct change *change, void *data),
                       void *data);

#define for_each_change(each, changes) \
	for (struct change *each = (struct change *)(changes)->data; \
	     (changes)->len && each < (struct change *)(changes)->data + (changes)->len; each++)

/* What keeps it from being taken back, if anything. */
enum skip change_skip(const struct change *change);
