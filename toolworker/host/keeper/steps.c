#include "toolworker/host/keeper/steps.h"

#include "common/text.h"
#include "toolworker/host/keeper/journal.h"

enum {
	MOST_EXPLAINED = 5,
	SECONDS_A_DAY = 24 * 60 * 60,
};

int64_t step_open(Store *store, const char *kind, const json_t *about)
{
	execute(store,
	        "INSERT INTO steps (kind, label, time, uid, user, conversation, turn, tool, subject,"
	        "  keeper, first) "
	        "VALUES (?, ?, unixepoch(), ?, ?, ?, ?, ?, ?, ?, "
	        "  (SELECT coalesce(max(seq), 0) FROM journal))",
	        TEXT(kind), TEXT(json_get_text(about, "call")),
	        NUMBER(json_get_integer(about, "uid")), TEXT(json_get_text(about, "user")),
	        TEXT(json_get_text(about, "conversation")), TEXT(json_get_text(about, "turn")),
	        TEXT(json_get_text(about, "tool")), TEXT(json_get_text(about, "subject")),
	        NUMBER(store_keeper(store)));
	return query_number(store, "SELECT last_insert_rowid()");
}

bool step_has_put_back(Store *store, int64_t id)
{
	return query_number(store,
	                    "SELECT 1 FROM steps JOIN journal ON seq > first "
	                    "WHERE id = ? AND guard IS NOT NULL",
	                    NUMBER(id));
}

static char *explain_put_back(const GArray *changes)
{
	GString *text = g_string_new(NULL);
	size_t explained = 0;

	for_each_change (change, changes) {
		g_autofree char *name = change_name(change);

		if (explained++ < MOST_EXPLAINED)
			g_string_append_printf(text, "%s%.300s (guard %s)", text->len ? "; " : "",
			                       name, change->guard);
	}
	if (explained > MOST_EXPLAINED)
		g_string_append_printf(text, "; and %zu more", explained - MOST_EXPLAINED);
	return g_string_free(text, explained == 0);
}

static bool is_a_call(Store *store, int64_t id)
{
	return query_number(store, "SELECT kind = '" STEP_CALL "' FROM steps WHERE id = ?",
	                    NUMBER(id));
}

void step_close(Store *store, int64_t id, json_t *report)
{
	int64_t end = journal_end(store);

	/* The usual case, and the one that must be quick. */
	if (query_number(store, "SELECT first FROM steps WHERE id = ?", NUMBER(id)) == end)
		return execute(store, "DELETE FROM steps WHERE id = ?", NUMBER(id));
	execute(store, "UPDATE steps SET last = ? WHERE id = ?", NUMBER(end), NUMBER(id));

	g_autoptr(GArray) made =
		is_a_call(store, id) ? changes_of_step(store, id, CHANGES_MADE) : changes_new();
	g_autoptr(GArray) put_back = changes_of_step(store, id, CHANGES_PUT_BACK);

	changes_keep_notable(made);

	g_autofree char *summary = changes_summary(made), *explained = explain_put_back(put_back);

	if (summary)
		execute(store, "UPDATE steps SET stands = 1 WHERE id = ?", NUMBER(id));
	else if (!explained)
		execute(store, "DELETE FROM steps WHERE id = ?", NUMBER(id));
	json_object_update_new(report, json_pack("{s:o*, s:o*}", "changes", json_from_text(summary),
	                                         "put_back", json_from_text(explained)));
}

static int64_t find_abandoned(Store *store)
{
	g_autoptr(Rows) rows = query(store,
	                             "SELECT id, keeper FROM steps INDEXED BY open_steps "
	                             "WHERE last IS NULL AND keeper != ?",
	                             NUMBER(store_keeper(store)));

	while (next_row(store, rows))
		if (!store_keeper_lives(store, column_number(rows, 1)))
			return column_number(rows, 0);
	return 0;
}

void steps_close_abandoned(struct mirror *mirror)
{
	for (int64_t id; (id = find_abandoned(mirror->store));) {
		json_auto_t *report = json_object();

		execute(mirror->store, "UPDATE steps SET interrupted = 1 WHERE id = ?", NUMBER(id));
		step_close(mirror->store, id, report);
		if (json_get_text(report, "put_back"))
			mirror_notice(mirror, "After an interrupted call, this was put back: %s",
			              json_get_text(report, "put_back"));
	}
}

void steps_close_own(Store *store)
{
	for (int64_t id;
	     (id = query_number(store, "SELECT id FROM steps WHERE last IS NULL AND keeper = ?",
	                        NUMBER(store_keeper(store))));)
		step_close(store, id, NULL);
}

/* The journal's numbers must not start again while a step refers to them, so one row stays. */
static void drop_unowned(Store *store)
{
	execute(store,
	        "DELETE FROM journal WHERE seq < coalesce((SELECT min(first) FROM steps), 9e18)");
	store_sweep(store);
}

/* The oldest quarter, but never the last one that can be taken back. */
static bool drop_older_steps(Store *store)
{
	int64_t before = query_number(store, "SELECT count(*) FROM steps");

	execute(store,
	        "DELETE FROM steps WHERE id IN (SELECT id FROM steps "
	        "  WHERE last IS NOT NULL AND id < (SELECT max(id) FROM steps WHERE stands) "
	        "  ORDER BY id LIMIT ?)",
	        NUMBER(before / 4 + 1));
	return query_number(store, "SELECT count(*) FROM steps") < before;
}

void steps_prune(struct mirror *mirror)
{
	Store *store = mirror->store;
	int64_t days = mirror->settings->config->undo.keep_days;
	bool squeezed = false;

	execute(store, "DELETE FROM steps WHERE last IS NOT NULL AND time <= unixepoch() - ? * ?",
	        NUMBER(days), NUMBER(SECONDS_A_DAY));
	drop_unowned(store);
	while (store_size(store) > mirror->max_size - mirror->max_size / 8 &&
	       drop_older_steps(store)) {
		drop_unowned(store);
		squeezed = true;
	}
	if (squeezed)
		mirror_notice(mirror,
		              "The oldest calls can no longer be undone, since the store is "
		              "near undo.max_size");
	mirror->bytes_read = 0;
}
