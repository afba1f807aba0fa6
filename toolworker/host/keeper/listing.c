/* Changesets and their changes, as JSON for a client. */
#include "toolworker/host/keeper/contents.h"
#include "toolworker/host/keeper/summary.h"
#include "toolworker/host/keeper/tracking.h"
#include "toolworker/host/keeper/undo.h"

enum {
	CALLS_A_PAGE = 50,
	FILES_A_CALL = 50,
	MOST_UNTRACKED = 100,
	LONGEST_SHOWN = 2 << 20, /* a larger file is named in a diff, and not shown */
	PAGE_SIZE = 2 << 20,
	COST_OF_A_FILE = 200,
};

int64_t visible_uid(json_t *params)
{
	return json_object_get(params, "only_uid") ? json_get_integer(params, "only_uid") : -1;
}

bool find_changeset(Store *store, json_t *params, const char *label, int64_t *id, GError **error)
{
	g_autoptr(Rows) row =
		query(store->db,
	              "SELECT count(*), max(id) FROM changesets WHERE keeper IS NULL "
	              "AND ?1 IN (-1, uid) AND substr(label, 1, length(?2)) = ?2 AND ?2 != ''",
	              NUMBER(visible_uid(params)), TEXT(label));

	if (!next_row(store->db, row) || column_number(row, 0) == 0)
		return failure(error,
		               "no call named '%s' has a checkpoint; `agentctl changes` lists them",
		               label);
	*id = column_number(row, 1);
	return column_number(row, 0) == 1 || failure(error, "several calls begin with '%s'", label);
}

json_t *describe_changeset(Store *store, int64_t id)
{
	g_autoptr(Rows) row = query(
		store->db,
		"SELECT label AS call, kind, strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch') AS time,"
		" user, conversation, turn, tool, subject, git,"
		" (SELECT label FROM changesets AS redo"
		"   WHERE redo.id = changesets.kept_by AND redo.stands) AS kept_by,"
		" CASE WHEN reversed_by THEN 'undone' WHEN interrupted THEN 'interrupted' END AS state "
		"FROM changesets WHERE id = ?",
		NUMBER(id));
	json_t *changeset = json_object();

	for (int i = 0, count = next_row(store->db, row) ? sqlite3_column_count(row) : 0; i < count;
	     i++)
		if (column_text(row, i))
			json_object_set_new(changeset, sqlite3_column_name(row, i),
			                    json_from_text(column_text(row, i)));
	return changeset;
}

static json_t *describe_change(const struct change *change)
{
	g_autofree char *name = change_name(change);
	const char *reason = change_skip(change) ? skip_reason(change_skip(change)) : NULL;

	return json_pack("{s:s#, s:o, s:o*}", "change", &(char){ change_letter(change) }, 1, "path",
	                 json_from_text(name), "note", json_from_text(change->note ?: reason));
}

void describe_changes(json_t *object, const char *name, const GArray *changes, size_t most)
{
	g_autofree char *count = g_strconcat(name, "_count", NULL);
	json_t *files = json_array();

	for (size_t i = 0; i < MIN(changes->len, most); i++)
		json_array_append_new(files,
		                      describe_change(&g_array_index(changes, struct change, i)));
	json_object_set_new(object, name, files);
	json_object_set_new(object, count, json_integer(changes->len));
}

static GArray *notable_changes(Store *store, int64_t id, enum which which)
{
	GArray *changes = changes_of_changeset(store, id, which);

	changes_keep_notable(changes);
	return changes;
}

static GArray *find_untracked(Store *store)
{
	GArray *untracked = changes_new();
	int64_t losses = 0;

	for (enum skip skip = 0; skip < SKIP_COUNT; skip++)
		losses |= skip_is_a_loss(skip) << skip;

	/* Each call asks this, and for IN SQLite would make a table. */
	g_autoptr(Rows) rows = query(store->db,
	                             "SELECT path, mode, skip FROM files INDEXED BY skipped_files "
	                             "WHERE skip > 0 AND 1 << skip & ? AND roles & ?",
	                             NUMBER(losses), NUMBER(ROLE_TRACKED));

	while (next_row(store->db, rows))
		changes_add(untracked,
		            &(struct change){
				    (char *)column_text(rows, 0),
				    .new = { column_number(rows, 1), 0, column_number(rows, 2) } },
		            NULL);
	return untracked;
}

json_t *list_untracked(Store *store)
{
	g_autoptr(GArray) untracked = find_untracked(store);
	g_autoptr(GTree) paths = path_set_new();
	json_t *list = json_array();

	for_each_change (each, untracked) {
		if (untracked->len > MOST_UNTRACKED)
			*strchrnul(each->path, '/') = '\0';
		path_set_add(paths, each->path);
	}
	for_each_node (node, paths)
		if (json_array_size(list) < MOST_UNTRACKED)
			json_array_append_new(list, json_from_text(g_tree_node_key(node)));
	return list;
}

json_t *describe_tracking(struct index *index, json_t *params G_GNUC_UNUSED,
                          GError **error G_GNUC_UNUSED)
{
	g_autoptr(GArray) untracked = find_untracked(index->store);
	json_t *result = json_pack("{s:s*}", "scanning", watch_why_blind(index->watch));

	describe_changes(result, "untracked", untracked, FILES_A_CALL);
	return result;
}

json_t *list_changes(struct index *index, json_t *params, GError **error G_GNUC_UNUSED)
{
	Store *store = index->store;
	json_t *changesets = json_array();
	int64_t id = 0;
	g_autoptr(Rows) rows = query(
		store->db,
		"SELECT id FROM changesets WHERE keeper IS NULL AND ?1 IN (-1, uid) "
		"AND (?2 IS NULL OR conversation = ?2) AND id < ?3 ORDER BY id DESC LIMIT ?4",
		NUMBER(visible_uid(params)), TEXT(json_get_text(params, "conversation")),
		NUMBER(json_get_integer(params, "cursor") ?: INT64_MAX), NUMBER(CALLS_A_PAGE));

	while (next_row(store->db, rows)) {
		json_t *changeset = describe_changeset(store, id = column_number(rows, 0));
		g_autoptr(GArray) made = notable_changes(store, id, CHANGES_MADE);
		g_autoptr(GArray) put_back = notable_changes(store, id, CHANGES_PUT_BACK);

		describe_changes(changeset, "files", made, FILES_A_CALL);
		describe_changes(changeset, "put_back", put_back, FILES_A_CALL);
		json_array_append_new(changesets, changeset);
	}
	return json_pack("{s:o, s:o*, s:b}", "calls", changesets, "cursor",
	                 json_array_size(changesets) == CALLS_A_PAGE ? json_integer(id) : NULL,
	                 "enabled", index->undo);
}

static json_t *base64(const char *bytes, size_t length)
{
	g_autofree char *text = g_base64_encode((const unsigned char *)bytes, length);

	return json_string(text);
}

/* Null if there is no file on this side. Adds to `size` what it puts on the page. */
static json_t *describe_side(struct index *index, const char *path, struct state state,
                             size_t *size)
{
	if (!state.mode)
		return NULL;

	/* It may have been kept before it was hidden. */
	enum skip skip = is_hidden(index, path, S_ISDIR(state.mode)) ? SKIP_SECRET : state.skip;
	g_autoptr(GString) bytes =
		skip ? NULL : content_bytes(index->store, state.content, LONGEST_SHOWN);
	const char *withheld = skip ? skip_reason(skip) : !bytes ? "it is too large to show" : NULL;

	*size += bytes ? bytes->len : 0;
	return json_pack("{s:i, s:s*, s:o*}", "mode", (int)state.mode, "withheld", withheld,
	                 "bytes", bytes ? base64(bytes->str, bytes->len) : NULL);
}

json_t *list_contents(struct index *index, json_t *params, GError **error)
{
	bool guarded = json_is_true(json_object_get(params, "guarded"));
	size_t next = MAX(json_get_integer(params, "cursor"), 0), size = 0;
	int64_t id;

	if (!find_changeset(index->store, params, json_get_text(params, "call") ?: "", &id, error))
		return NULL;

	g_autoptr(GArray) changes =
		notable_changes(index->store, id, guarded ? CHANGES_PUT_BACK : CHANGES_MADE);
	json_t *files = json_array();

	for (; next < changes->len && size < PAGE_SIZE; next++) {
		const struct change *change = &g_array_index(changes, struct change, next);
		json_t *old = describe_side(index, change->path, change->old, &size);
		json_t *new = describe_side(index, change->path, change->new, &size);

		size += COST_OF_A_FILE + strlen(change->path);
		json_array_append_new(files, json_pack("{s:o, s:o*, s:o*}", "path",
		                                       base64(change->path, strlen(change->path)),
		                                       "old", old, "new", new));
	}
	return json_pack("{s:o, s:o, s:o*}", "call", describe_changeset(index->store, id), "files",
	                 files, "cursor", next < changes->len ? json_integer(next) : NULL);
}
