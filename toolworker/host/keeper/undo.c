#include "toolworker/host/keeper/undo.h"

#include <inttypes.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/keeper/changesets.h"
#include "toolworker/host/keeper/guard.h"
#include "toolworker/host/keeper/rewind.h"
#include "toolworker/host/keeper/summary.h"

enum {
	MOST_LISTED = 100,
};

/* The changesets that ?1, a uid or -1, may take back, in the conversation ?2 if there is one. */
#define STANDING \
	"stands AND kind != '" KIND_UNDO \
	"' AND ?1 IN (-1, uid) AND (?2 IS NULL OR conversation = ?2)"
#define CHOSEN "(SELECT value FROM json_each(?1))"

/* As a JSON array of ids. */
static char *choose_calls(const struct index *index, json_t *params, GError **error)
{
	Store *store = index->store;
	const char *label = json_get_text(params, "call");
	const char *conversation = json_get_text(params, "conversation");
	bool whole_turn = json_is_true(json_object_get(params, "turn"));
	int64_t uid = visible_uid(params);
	int64_t anchor = query_number(store->db, "SELECT max(id) FROM changesets WHERE " STANDING,
	                              NUMBER(uid), TEXT(conversation));

	if (label && !find_changeset(store, params, label, &anchor, error))
		return NULL;

	g_autofree char *ids =
		query_text(store->db,
	                   "SELECT json_group_array(id) FROM changesets WHERE " STANDING
	                   " AND (id >= ?3 OR ?4 AND (conversation, turn) IN"
	                   "  (SELECT conversation, turn FROM changesets WHERE id = ?3))",
	                   NUMBER(uid), TEXT(conversation), NUMBER(anchor), NUMBER(whole_turn));

	if (text_equal(ids, "[]")) {
		failure(error, "there is nothing to undo in %s", index->settings->plan->workspace);
		return NULL;
	}
	return g_steal_pointer(&ids);
}

/* Whether the changes are surely these changesets' own. */
static bool check_ownership(Store *store, const char *ids, GError **error)
{
	g_autofree char *overlapping = changesets_overlapping(store, ids);

	if (query_number(store->db,
	                 "SELECT 1 FROM changesets WHERE keeper IS NOT NULL AND kind = '" KIND_CALL
	                 "'"))
		return failure(error, "a call is running in this workspace");
	if (overlapping)
		return failure(error, "call %s ran at the same time, and some changes may be its",
		               overlapping);
	if (query_number(store->db, "SELECT 1 FROM changesets WHERE interrupted AND id IN " CHOSEN,
	                 TEXT(ids)))
		return failure(error,
		               "the call was interrupted, so later changes count as its own");
	return true;
}

/* An undo or a redo. The changesets are JSON arrays of ids. */
struct reversal {
	const char *kind;
	GArray *changes;      /* to reverse */
	const char *calls;    /* that the person hears of */
	const char *reverses; /* the changesets that it takes back, if any */
	bool stands;          /* even if it overwrites nothing */
};

/* Why it needs force; null if it does not. */
static char *objection(Store *store, const json_t *params, const struct reversal *reversal,
                       const struct rewind *rewind)
{
	g_autoptr(GError) why = NULL;

	if (!json_is_true(json_object_get(params, "amid_calls")) &&
	    !check_ownership(store, text_equal(reversal->kind, KIND_UNDO) ? reversal->calls : "[]",
	                     &why))
		return g_strdup(why->message);
	return summarize_notes(rewind->conflicts, false);
}

static json_t *outcome(Store *store, const char *ids, GArray *made, const char *git,
                       const struct rewind *rewind)
{
	json_t *calls = json_array();
	g_autoptr(Rows) rows =
		query(store->db, "SELECT value FROM json_each(?) ORDER BY value DESC LIMIT ?",
	              TEXT(ids), NUMBER(MOST_LISTED));

	while (next_row(store->db, rows))
		json_array_append_new(calls, describe_changeset(store, column_number(rows, 0)));
	changes_keep_notable(made);

	g_autofree char *summary = summarize(made, git);
	json_t *result = json_pack("{s:o, s:o*, s:o*}", "calls", calls, "changes",
	                           json_from_text(summary), "git", json_from_text(git));

	describe_changes(result, "files", made, MOST_LISTED);
	describe_changes(result, "left", rewind->left, MOST_LISTED);
	return result;
}

static json_t *preview(Store *store, const struct reversal *reversal, struct rewind *rewind,
                       const char *objected)
{
	for_each_change (move, rewind->moves) {
		changes_add(rewind->plan,
		            &(struct change){ move->note, .old.mode = move->old.mode }, NULL);
		changes_add(rewind->plan,
		            &(struct change){ move->path, .new.mode = move->old.mode }, NULL);
	}
	changes_sort(rewind->plan);

	g_autofree char *git = summarize_git(store, rewind->plan);
	json_t *result = outcome(store, reversal->calls, rewind->plan, git, rewind);

	json_object_set_new(result, "conflict", json_from_text(objected));
	return result;
}

/* A slip must not undo the very file that it was meant to spare. */
static bool check_exceptions(json_t *except, const GArray *changes, GError **error)
{
	for (size_t i = 0; i < json_array_size(except); i++) {
		g_autofree char *path =
			g_canonicalize_filename(json_as_text(json_array_get(except, i)), "/");
		bool is_changed = false;

		for_each_change (change, changes)
			is_changed |= path_is_within(change->path, path + 1);
		if (!is_changed)
			return failure(
				error,
				"'%.300s' is not among the changes, so it cannot be left out",
				path + 1);
		json_array_set_new(except, i, json_string(path + 1));
	}
	return true;
}

static json_t *reverse(struct index *index, json_t *params, const struct reversal *reversal,
                       GError **error)
{
	if (!check_exceptions(json_object_get(params, "except"), reversal->changes, error))
		return NULL;

	Store *store = index->store;
	struct rewind_wishes wishes = {
		json_object_get(params, "except"),
		query_number(store->db,
		             "SELECT 1 FROM changesets WHERE with_jobs AND id IN " CHOSEN,
		             TEXT(reversal->reverses)),
	};
	auto_rewind struct rewind rewind = rewind_plan(index, reversal->changes, &wishes);
	g_autofree char *objected = objection(store, params, reversal, &rewind);
	g_autoptr(GError) why = NULL;

	if (json_is_true(json_object_get(params, "dry_run")))
		return preview(store, reversal, &rewind, objected);
	if (objected && !json_is_true(json_object_get(params, "force"))) {
		failure(error, "%s. Nothing was touched; --force goes on", objected);
		return NULL;
	}

	int64_t changeset = changeset_open(store, reversal->kind, json_object_get(params, "about"));

	execute(store->db, "UPDATE changesets SET stands = ?, reverses = ? WHERE id = ?",
	        NUMBER(reversal->stands || rewind.conflicts->len > 0), TEXT(reversal->reverses),
	        NUMBER(changeset));
	if (!rewind_apply(index, &rewind, changeset, &why)) {
		failure(error, "the %s stopped at %s. Nothing is lost; run it again to finish",
		        reversal->kind, why->message);
		return NULL;
	}

	g_autoptr(GArray) made = changes_of_changeset(store, changeset, CHANGES_MADE);
	g_autofree char *git =
		query_text(store->db, "SELECT git FROM changesets WHERE id = ?", NUMBER(changeset));

	return outcome(store, reversal->calls, made, git, &rewind);
}

json_t *undo_calls(struct index *index, json_t *params, GError **error)
{
	g_autofree char *ids = choose_calls(index, params, error);
	g_autoptr(GArray) changes =
		ids ? changes_of_changesets(index->store, ids, CHANGES_MADE) : NULL;

	return ids ? reverse(index, params,
	                     &(struct reversal){ KIND_UNDO, changes, ids, ids, true }, error)
	           : NULL;
}

/* A guard's repair is a change like any other, seen from the other side. */
static json_t *bring_back(struct index *index, json_t *params, const char *label, GError **error)
{
	int64_t id;

	if (!find_changeset(index->store, params, label, &id, error))
		return NULL;

	g_autofree char *ids = g_strdup_printf("[%" PRId64 "]", id);
	g_autoptr(GArray) changes = changes_of_changeset(index->store, id, CHANGES_PUT_BACK);

	if (changes->len == 0) {
		failure(error, "nothing of call %s was put back", label);
		return NULL;
	}
	for_each_change (change, changes)
		*change = (struct change){ change->path, change->git_depth, change->new,
			                   change->old, .note = change->note };

	json_t *result = reverse(index, params,
	                         &(struct reversal){ KIND_REDO, changes, ids, NULL, true }, error);

	if (!result || json_is_true(json_object_get(params, "dry_run")))
		return result;
	guards_accept(index->store, changes);
	execute(index->store->db,
	        "UPDATE changesets SET kept_by = (SELECT max(id) FROM changesets) WHERE id = ?",
	        NUMBER(id));
	return result;
}

/* One that overwrites something stands in place of the calls, so that undo brings that back. */
json_t *redo_calls(struct index *index, json_t *params, GError **error)
{
	Store *store = index->store;

	if (json_get_text(params, "guarded"))
		return bring_back(index, params, json_get_text(params, "guarded"), error);

	int64_t undo = query_number(
		store->db,
		"SELECT max(id) FROM changesets WHERE stands AND kind = '" KIND_UNDO "'"
		" AND ?1 IN (-1, uid) AND (?2 IS NULL OR id IN"
		"  (SELECT reversed_by FROM changesets WHERE conversation = ?2))",
		NUMBER(visible_uid(params)), TEXT(json_get_text(params, "conversation")));

	if (!undo) {
		failure(error, "there is nothing to redo in %s", index->settings->plan->workspace);
		return NULL;
	}

	g_autofree char *calls = query_text(
		store->db, "SELECT json_group_array(id) FROM changesets WHERE reversed_by = ?",
		NUMBER(undo));
	g_autofree char *reverses = g_strdup_printf("[%" PRId64 "]", undo);
	g_autoptr(GArray) changes = changes_of_changeset(store, undo, CHANGES_MADE);

	return reverse(index, params,
	               &(struct reversal){ KIND_REDO, changes, calls, reverses, false }, error);
}
