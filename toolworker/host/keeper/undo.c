#include "toolworker/host/keeper/undo.h"

#include <inttypes.h>

#include "common/text.h"
#include "toolworker/host/keeper/rewind.h"
#include "toolworker/host/keeper/steps.h"

enum {
	MOST_LISTED = 100,
	MOST_CONFLICTS_NAMED = 10,
};

/* The steps that ?1, a uid or -1, may take back, in the conversation ?2 if that is not null. */
#define STANDING \
	"stands AND kind != '" STEP_UNDO \
	"' AND ?1 IN (-1, uid) AND (?2 IS NULL OR conversation = ?2)"
#define CHOSEN "(SELECT value FROM json_each(?1))"

static char *first_text(Store *store, Rows *rows)
{
	g_autoptr(Rows) owned = rows;

	return next_row(store, owned) ? g_strdup(column_text(owned, 0)) : NULL;
}

/* As a JSON array of ids. */
static char *choose_calls(Store *store, json_t *params, GError **error)
{
	const char *label = json_get_text(params, "call");
	const char *conversation = json_get_text(params, "conversation");
	bool whole_turn = json_is_true(json_object_get(params, "turn"));
	int64_t uid = visible_uid(params);
	int64_t anchor = query_number(store, "SELECT max(id) FROM steps WHERE " STANDING,
	                              NUMBER(uid), TEXT(conversation));

	if (label && !find_step(store, params, label, &anchor, error))
		return NULL;

	g_autofree char *ids = first_text(
		store, query(store,
	                     "SELECT json_group_array(id) FROM steps WHERE " STANDING
	                     " AND (id >= ?3 OR ?4 AND (conversation, turn) IN"
	                     "  (SELECT conversation, turn FROM steps WHERE id = ?3))",
	                     NUMBER(uid), TEXT(conversation), NUMBER(anchor), NUMBER(whole_turn)));

	if (text_equal(ids, "[]")) {
		failure(error, "there is nothing to undo");
		return NULL;
	}
	return g_steal_pointer(&ids);
}

/* Whether the changes are surely these steps' own. */
static bool check_ownership(Store *store, const char *ids, GError **error)
{
	g_autofree char *overlapping = first_text(
		store,
		query(store,
	              "SELECT other.label FROM steps AS ours, steps AS other WHERE ours.id IN " CHOSEN
	              " AND other.id NOT IN " CHOSEN " AND other.stands"
	              " AND other.first < ours.last AND ours.first < other.last",
	              TEXT(ids)));

	if (query_number(store,
	                 "SELECT 1 FROM steps WHERE last IS NULL AND kind = '" STEP_CALL "'"))
		return failure(error, "a call is running in this workspace");
	if (overlapping)
		return failure(error, "call %s ran at the same time, and some changes may be its",
		               overlapping);
	if (query_number(store, "SELECT 1 FROM steps WHERE interrupted AND id IN " CHOSEN,
	                 TEXT(ids)))
		return failure(error,
		               "the call was interrupted, so later changes count as its own");
	return true;
}

static bool check_conflicts(const GArray *conflicts, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t named = 0;

	for_each_change (conflict, conflicts) {
		g_autofree char *name = change_name(conflict);

		if (named++ < MOST_CONFLICTS_NAMED)
			g_string_append_printf(text, "%s%s: %s", text->len ? "; " : "", name,
			                       conflict->guard);
	}
	if (named > MOST_CONFLICTS_NAMED)
		g_string_append_printf(text, "; and %zu more", named - MOST_CONFLICTS_NAMED);
	return named == 0 || failure(error, "%s", text->str);
}

static bool may_go_on(Store *store, json_t *params, const char *ids, const struct rewind *rewind,
                      GError **error)
{
	g_autoptr(GError) why = NULL;

	if (json_is_true(json_object_get(params, "force")) ||
	    (check_ownership(store, ids, &why) && check_conflicts(rewind->conflicts, &why)))
		return true;
	return failure(error, "%s. Nothing was touched; --force goes on", why->message);
}

static json_t *outcome(Store *store, const char *ids, int64_t step, struct rewind *rewind)
{
	g_autoptr(GArray) made = changes_of_step(store, step, CHANGES_MADE);
	json_t *calls = json_array();
	g_autoptr(Rows) rows =
		query(store, "SELECT value FROM json_each(?) ORDER BY value DESC LIMIT ?",
	              TEXT(ids), NUMBER(MOST_LISTED));

	while (next_row(store, rows))
		json_array_append_new(calls, describe_step(store, column_number(rows, 0)));
	changes_keep_notable(made);

	g_autofree char *summary = changes_summary(made);
	json_t *result =
		json_pack("{s:o, s:o*}", "calls", calls, "changes", json_from_text(summary));

	describe_changes(result, "files", made, MOST_LISTED);
	describe_changes(result, "left", rewind->left, MOST_LISTED);
	return result;
}

json_t *undo_calls(struct mirror *mirror, json_t *params, GError **error)
{
	Store *store = mirror->store;
	g_autofree char *ids = choose_calls(store, params, error);

	if (!ids)
		return NULL;

	g_autoptr(GArray) changes = changes_of_steps(store, ids, CHANGES_MADE);
	auto_rewind struct rewind rewind = rewind_plan(mirror, changes);

	if (!may_go_on(store, params, ids, &rewind, error))
		return NULL;

	int64_t step = step_open(store, STEP_UNDO, json_object_get(params, "about"));

	execute(store,
	        "UPDATE steps SET stands = id = ?2, reversed_by = nullif(?2, id) WHERE id = ?2 OR id IN " CHOSEN,
	        TEXT(ids), NUMBER(step));
	rewind_apply(mirror, &rewind);
	return outcome(store, ids, step, &rewind);
}

/* A guard's repair is a change like any other, seen from the other side. */
static json_t *bring_back(struct mirror *mirror, json_t *params, const char *label, GError **error)
{
	Store *store = mirror->store;
	int64_t id;

	if (!find_step(store, params, label, &id, error))
		return NULL;

	g_autofree char *ids = g_strdup_printf("[%" PRId64 "]", id);
	g_autoptr(GArray) changes = changes_of_step(store, id, CHANGES_PUT_BACK);

	for_each_change (change, changes)
		*change = (struct change){ change->path, change->new, change->old, change->guard };

	auto_rewind struct rewind rewind = rewind_plan(mirror, changes);

	if (!(changes->len > 0 || failure(error, "nothing of call %s was put back", label)) ||
	    !may_go_on(store, params, "[]", &rewind, error))
		return NULL;

	int64_t step = step_open(store, STEP_REDO, json_object_get(params, "about"));

	execute(store, "UPDATE steps SET stands = 1 WHERE id = ?", NUMBER(step));
	rewind_apply(mirror, &rewind);
	return outcome(store, ids, step, &rewind);
}

json_t *redo_calls(struct mirror *mirror, json_t *params, GError **error)
{
	Store *store = mirror->store;

	if (json_get_text(params, "guarded"))
		return bring_back(mirror, params, json_get_text(params, "guarded"), error);

	int64_t undo = query_number(
		store,
		"SELECT max(id) FROM steps WHERE stands AND kind = '" STEP_UNDO "'"
		" AND ?1 IN (-1, uid) AND (?2 IS NULL OR id IN"
		"  (SELECT reversed_by FROM steps WHERE conversation = ?2))",
		NUMBER(visible_uid(params)), TEXT(json_get_text(params, "conversation")));
	g_autofree char *ids = first_text(
		store, query(store, "SELECT json_group_array(id) FROM steps WHERE reversed_by = ?",
	                     NUMBER(undo)));
	g_autoptr(GArray) changes = changes_of_step(store, undo, CHANGES_MADE);
	auto_rewind struct rewind rewind = rewind_plan(mirror, changes);

	if (!(undo || failure(error, "there is nothing to redo")) ||
	    !may_go_on(store, params, "[]", &rewind, error))
		return NULL;

	int64_t step = step_open(store, STEP_REDO, json_object_get(params, "about"));
	bool overwrites = rewind.conflicts->len > 0;

	/* One that overwrites something stands in place of the calls, so that undo brings that
	 * back. */
	execute(store, "UPDATE steps SET stands = ? WHERE id = ?", NUMBER(overwrites),
	        NUMBER(step));
	execute(store, "UPDATE steps SET stands = 0, reversed_by = ? WHERE id = ?", NUMBER(step),
	        NUMBER(undo));
	if (!overwrites)
		execute(store,
		        "UPDATE steps SET stands = 1, reversed_by = NULL WHERE id IN " CHOSEN,
		        TEXT(ids));
	rewind_apply(mirror, &rewind);
	return outcome(store, ids, step, &rewind);
}
