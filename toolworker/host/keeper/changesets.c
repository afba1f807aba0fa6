#include "toolworker/host/keeper/changesets.h"

#include <inttypes.h>

#include "common/text.h"
#include "toolworker/host/keeper/summary.h"

enum {
	SECONDS_A_DAY = 24 * 60 * 60,
};

int64_t changeset_open(Store *store, const char *kind, const json_t *about)
{
	execute(store->db,
	        "INSERT INTO changesets (kind, label, time, uid, user, conversation, turn, tool,"
	        "  subject, link, keeper, with_jobs) VALUES (?, ?, unixepoch(), ?, ?, ?, ?, ?, ?, ?, ?,"
	        "  EXISTS (SELECT 1 FROM changesets INDEXED BY open_changesets"
	        "    WHERE keeper IS NOT NULL AND kind = '" KIND_JOBS "'))",
	        TEXT(kind), TEXT(json_get_text(about, "call")),
	        NUMBER(json_get_integer(about, "uid")), TEXT(json_get_text(about, "user")),
	        TEXT(json_get_text(about, "conversation")), TEXT(json_get_text(about, "turn")),
	        TEXT(json_get_text(about, "tool")), TEXT(json_get_text(about, "subject")),
	        TEXT(json_get_text(about, "link")), NUMBER(store->keeper));
	return database_last_id(store->db);
}

void changeset_limit(Store *store, int64_t id, const char *file, bool early)
{
	execute(store->db, "UPDATE changesets SET file = ?, early = ? WHERE id = ?", TEXT(file),
	        NUMBER(early), NUMBER(id));
}

void changeset_exclude(Store *store, int64_t id, const json_t *frozen)
{
	g_autofree char *text = json_dumps(frozen, JSON_COMPACT);

	execute(store->db, "UPDATE changesets SET frozen = ? WHERE id = ?", TEXT(text), NUMBER(id));
}

bool changeset_excludes(Store *store, int64_t id, const char *folder, int64_t inode)
{
	return query_number(store->db,
	                    "SELECT 1 FROM changesets, json_each(frozen) AS folder"
	                    "  WHERE changesets.id = ? AND folder.key = ? AND folder.value = ?",
	                    NUMBER(id), TEXT(folder), NUMBER(inode));
}

bool changeset_has_put_back(Store *store, int64_t id)
{
	return query_number(store->db,
	                    "SELECT 1 FROM changes WHERE changeset = ? AND guard IS NOT NULL",
	                    NUMBER(id));
}

char *changesets_overlapping(Store *store, const char *ids)
{
	return query_text(store->db,
	                  "SELECT label FROM json_each(?1) AS chosen"
	                  "  CROSS JOIN changes AS ours ON ours.changeset = chosen.value"
	                  "  CROSS JOIN changes AS other"
	                  "    ON other.seq = ours.seq AND other.changeset != ours.changeset"
	                  "  CROSS JOIN changesets ON changesets.id = other.changeset "
	                  "WHERE ours.guard IS NULL AND (stands OR keeper IS NOT NULL)"
	                  "  AND other.changeset NOT IN (SELECT value FROM json_each(?1))",
	                  TEXT(ids));
}

static void forget(Store *store, int64_t id)
{
	execute(store->db, "DELETE FROM changes WHERE changeset = ?", NUMBER(id));
	execute(store->db, "DELETE FROM changesets WHERE id = ?", NUMBER(id));
}

void changeset_close(Store *store, int64_t id, json_t *report)
{
	/* The usual case, and the one that must be quick. */
	if (!query_number(store->db, "SELECT 1 FROM changes WHERE changeset = ?", NUMBER(id)))
		return forget(store, id);

	g_autoptr(GArray) made = changes_of_changeset(store, id, CHANGES_MADE);
	g_autoptr(GArray) put_back = changes_of_changeset(store, id, CHANGES_PUT_BACK);
	g_autofree char *git = summarize_git(store, made);

	changes_keep_notable(made);

	g_autofree char *summary = summarize(made, git),
			*explained = summarize_notes(put_back, true);
	g_autofree char *ids = g_strdup_printf("[%" PRId64 "]", id);
	g_autofree char *other = summary ? changesets_overlapping(store, ids) : NULL;

	/* Its age counts from now: one that a crash left open may have begun weeks ago. */
	execute(store->db,
	        "UPDATE changesets SET keeper = NULL, stands = ?, git = ?,"
	        "  time = iif(interrupted OR kind = '" KIND_JOBS
	        "', unixepoch(), time) WHERE id = ?",
	        NUMBER(summary != NULL), TEXT(git), NUMBER(id));
	if (!summary && !explained)
		forget(store, id);
	json_object_update_new(report,
	                       json_pack("{s:o*, s:o*, s:o*}", "changes", json_from_text(summary),
	                                 "uncertain", other ? json_true() : NULL, "put_back",
	                                 json_from_text(explained)));
}

int64_t changeset_cut(Store *store, int64_t id, const char *label, json_t *report)
{
	execute(store->db,
	        "INSERT INTO changesets (kind, label, time, uid, user, conversation, turn, tool,"
	        "  subject, link, keeper, with_jobs) SELECT kind, label, unixepoch(), uid, user,"
	        "  conversation, turn, tool, subject, link, keeper, with_jobs FROM changesets WHERE id = ?",
	        NUMBER(id));

	int64_t next = database_last_id(store->db);

	execute(store->db, "UPDATE changesets SET label = ?, time = unixepoch() WHERE id = ?",
	        TEXT(label), NUMBER(id));
	changeset_close(store, id, report);
	return next;
}

void changeset_close_steps(Store *store, int64_t id, json_t *report)
{
	g_autofree char *ids =
		query_text(store->db,
	                   "SELECT json_group_array(id) FROM changesets WHERE (stands OR id = ?1)"
	                   "  AND (link, turn) = (SELECT link, turn FROM changesets WHERE id = ?1)",
	                   NUMBER(id));
	g_autofree char *alone = g_strdup_printf("[%" PRId64 "]", id);

	changeset_close(store, id, report);
	if (text_equal(ids, alone))
		return;

	g_autoptr(GArray) made = changes_of_changesets(store, ids, CHANGES_MADE);
	g_autofree char *git = summarize_git(store, made);

	changes_keep_notable(made);

	g_autofree char *summary = summarize(made, git);

	json_object_del(report, "changes");
	json_object_set_new(report, "changes", json_from_text(summary));
}

void changesets_load_running(struct index *index)
{
	Store *store = index->store;
	g_autoptr(Rows) rows = query(
		store->db, "SELECT id, file, kind = '" KIND_CALL "', early, keeper FROM changesets "
			   "INDEXED BY open_changesets WHERE keeper IS NOT NULL");

	g_array_set_size(index->running, 0);
	index->tools_are_running = false;
	while (next_row(store->db, rows)) {
		struct running running = { column_number(rows, 0), g_strdup(column_text(rows, 1)),
			                   column_number(rows, 2), column_number(rows, 3),
			                   !store_keeper_lives(store, column_number(rows, 4)) };

		index->tools_are_running |= !running.early;
		g_array_append_val(index->running, running);
	}
}

int64_t changeset_adopt(Store *store, const char *link, const char *call)
{
	int64_t id = query_number(store->db,
	                          "SELECT id FROM changesets WHERE keeper IS NOT NULL AND link = ?1"
	                          "  AND iif(?2 IS NULL, kind = '" KIND_JOBS "', label = ?2)",
	                          TEXT(link), TEXT(call));

	execute(store->db, "UPDATE changesets SET keeper = ? WHERE id = ?", NUMBER(store->keeper),
	        NUMBER(id));
	return id;
}

void changesets_close_abandoned(struct index *index)
{
	for (size_t i = 0; i < index->running->len; i++) {
		const struct running *running = &g_array_index(index->running, struct running, i);

		if (!running->abandoned)
			continue;
		execute(index->store->db, "UPDATE changesets SET interrupted = 1 WHERE id = ?",
		        NUMBER(running->changeset));
		changeset_close(index->store, running->changeset, NULL);
	}
}

void changesets_close_own(Store *store)
{
	for (int64_t id; (id = query_number(store->db, "SELECT id FROM changesets WHERE keeper = ?",
	                                    NUMBER(store->keeper)));)
		changeset_close(store, id, NULL);
}

/* `chosen` gives a JSON array of ids. Says whether there were any. */
static bool forget_all(Store *store, Rows *chosen)
{
	g_autofree char *ids = database_text(store->db, chosen);

	execute(store->db,
	        "DELETE FROM changes WHERE changeset IN (SELECT value FROM json_each(?))",
	        TEXT(ids));
	execute(store->db, "DELETE FROM changesets WHERE id IN (SELECT value FROM json_each(?))",
	        TEXT(ids));
	return !text_equal(ids, "[]");
}

/* The oldest quarter, but never the last one that can be taken back. */
static bool forget_older(Store *store)
{
	return forget_all(
		store,
		query(store->db,
	              "SELECT json_group_array(id) FROM (SELECT id FROM changesets"
	              "  WHERE keeper IS NULL AND id < (SELECT max(id) FROM changesets WHERE stands)"
	              "  ORDER BY id LIMIT (SELECT count(*) / 4 + 1 FROM changesets))"));
}

void changesets_prune(struct index *index)
{
	Store *store = index->store;
	bool squeezed = false;

	if (forget_all(store, query(store->db,
	                            "SELECT json_group_array(id) FROM changesets"
	                            "  WHERE keeper IS NULL AND time <= unixepoch() - ? * ?",
	                            NUMBER(index->settings->config->undo.keep_days),
	                            NUMBER(SECONDS_A_DAY))) ||
	    store->unswept > 0)
		store_sweep(store);
	while (store_is_nearly_full(store) && forget_older(store)) {
		store_sweep(store);
		squeezed = true;
	}
	if (squeezed)
		index_notice(
			index,
			"The oldest calls can no longer be undone, since the store is near undo.max_size");
}
