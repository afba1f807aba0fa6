/* Reversing a set of changes: first a plan, which touches nothing, and then carrying that out,
 * whole even across a crash. */
#pragma once

#include "common/json.h"
#include "toolworker/host/keeper/index.h"

/* All are arrays of struct change. */
struct rewind {
	GArray *moves;     /* come first: `note` is renamed to `path`, if it is still `old_id` */
	GArray *plan;      /* from how paths will then be */
	GArray *conflicts; /* reasons to stop; `note` says which */
	GArray *left;      /* what will not be restored; `note` says why */
};

struct rewind rewind_new(void);
void rewind_clear(struct rewind *rewind);
#define auto_rewind __attribute__((cleanup(rewind_clear)))
/* Adds to the conflicts, or to what is left. Git's own files are named as their repository. */
void rewind_note(GArray *list, const struct change *change, const char *why);

struct rewind_wishes {
	const json_t *except; /* paths to leave as they are; may be null */
	bool with_jobs;       /* background jobs were running when the changes were made */
};

/* plan.c. It uses up `changes`. The plan includes the conflicts that force can overcome. */
struct rewind rewind_plan(struct index *index, GArray *changes, const struct rewind_wishes *wishes);

/* Gives the changes to `changeset`, an open undo or redo, and closes that. It stops at the first
 * failure, and then the changesets that it reverses still stand. */
bool rewind_apply(struct index *index, struct rewind *rewind, int64_t changeset, GError **error);
/* Finishes one that a crash cut short. Call it before anything else looks at the workspace. */
void rewind_recover(struct index *index);
