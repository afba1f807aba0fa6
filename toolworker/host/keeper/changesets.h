/* Changesets: the calls, undos and redos that changes belong to. An open one has a keeper. */
#pragma once

#include "common/json.h"
#include "toolworker/host/keeper/index.h"

#define KIND_CALL "call"
#define KIND_JOBS "jobs" /* a time in which a jail had processes running between calls */
#define KIND_UNDO "undo"
#define KIND_REDO "redo"

/* `about` has call, uid and user, and perhaps conversation, turn, tool, subject and link. */
int64_t changeset_open(Store *store, const char *kind, const json_t *about);
/* Says that the call is a file tool's, and changes only this path. */
void changeset_limit(Store *store, int64_t id, const char *file, bool early);
/* Says that the jobs cannot write in these folders: an object of inodes, by name. */
void changeset_exclude(Store *store, int64_t id, const json_t *frozen);
bool changeset_excludes(Store *store, int64_t id, const char *folder, int64_t inode);
/* Adds "changes", "uncertain" and "put_back" to `report`, unless that is null, as far as there are
 * any. A changeset with nothing to show is forgotten. */
void changeset_close(Store *store, int64_t id, json_t *report);
/* Closes what a running call has changed so far as a step named `label`, and returns the changeset
 * that goes on under the call's name. */
int64_t changeset_cut(Store *store, int64_t id, const char *label, json_t *report);
/* changeset_close() for such a call. The report's "changes" are those of all its steps. */
void changeset_close_steps(Store *store, int64_t id, json_t *report);
bool changeset_has_put_back(Store *store, int64_t id);
/* The name of a changeset outside the JSON array `ids` that may have made some of their changes; or
 * null. */
char *changesets_overlapping(Store *store, const char *ids);

/* Tells the index who may be changing the workspace. */
void changesets_load_running(struct index *index);
/* Takes over the changeset that a dead keeper had open for this link to a monitor: the call's of
 * that name, or with null the jobs'. 0 if there is none. */
int64_t changeset_adopt(Store *store, const char *link, const char *call);
/* Closes the others of keepers that died. Update the index first. */
void changesets_close_abandoned(struct index *index);
void changesets_close_own(Store *store);
/* Forgets old changesets, and more if the store is nearly full. */
void changesets_prune(struct index *index);
