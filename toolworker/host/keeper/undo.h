/* What people ask of the keeper. docs/protocol.md gives the parameters and the results.
 * `params` also has "only_uid" if the person may see no one else's calls, and for the two that
 * change the workspace "about", which is for changeset_open(). */
#pragma once

#include "common/json.h"
#include "toolworker/host/keeper/index.h"

typedef json_t *undo_method(struct index *index, json_t *params, GError **error);

/* undo.c */
undo_method undo_calls, redo_calls;
/* listing.c */
undo_method list_changes, list_contents, describe_tracking;

/* The paths that undo leaves out and that cannot be rebuilt; or, if they are many, their top
 * folders. */
json_t *list_untracked(Store *store);

/* For a query: -1 if the person may see every call. */
int64_t visible_uid(json_t *params);
/* The changeset whose name begins with `label`. */
bool find_changeset(Store *store, json_t *params, const char *label, int64_t *id, GError **error);
/* The changeset as a client sees it, without its files. */
json_t *describe_changeset(Store *store, int64_t id);
/* The first of the changes as a client sees them, and their number under "NAME_count". */
void describe_changes(json_t *object, const char *name, const GArray *changes, size_t most);
