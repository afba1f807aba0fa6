/* Every change that was found while a call ran, and every one put back, in order. A step owns a
 * stretch of it. */
#pragma once

#include "toolworker/host/keeper/entry.h"

struct change {
	char *path;
	struct state old, new;
	char *guard; /* if it was put back at once: the guard's name, then ": " and why */
	bool broken; /* in a net change: someone else changed the path in between */
};

void journal_add(Store *store, const struct change *change);
/* The number of the last change. */
int64_t journal_end(Store *store);

enum which {
	CHANGES_MADE,
	CHANGES_PUT_BACK,
};

/* An empty array of struct change, which owns their strings. */
GArray *changes_new(void);
/* The net changes of the steps in a JSON array of ids, sorted by path. */
GArray *changes_of_steps(Store *store, const char *ids, enum which which);
GArray *changes_of_step(Store *store, int64_t id, enum which which);
/* Drops the folders whose files tell the story. */
void changes_keep_notable(GArray *changes);

#define for_each_change(each, changes) \
	for (struct change *each = (struct change *)(changes)->data; \
	     (changes)->len && each < (struct change *)(changes)->data + (changes)->len; each++)

/* 'A', 'M' or 'D'. */
char change_letter(const struct change *change);
/* The gap that keeps it from being taken back, or 0. */
int64_t change_gap(const struct change *change);
/* The path as printable text, with a slash after a folder. */
char *change_name(const struct change *change);
/* "changed 3 files: M src/a.c, A b.c, D old.c", of bounded length; null for no changes. */
char *changes_summary(const GArray *notable);
