#include "toolworker/host/keeper/rewind.h"

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/changesets.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/summary.h"

enum {
	MOST_TITLES = 16 /* how far back to look for the same note */
};

struct rewind rewind_new(void)
{
	return (struct rewind){ changes_new(), changes_new(), changes_new(), changes_new() };
}

void rewind_clear(struct rewind *rewind)
{
	g_clear_pointer(&rewind->moves, g_array_unref);
	g_clear_pointer(&rewind->plan, g_array_unref);
	g_clear_pointer(&rewind->conflicts, g_array_unref);
	g_clear_pointer(&rewind->left, g_array_unref);
}

void rewind_note(GArray *list, const struct change *change, const char *why)
{
	if (!git_is_internal(change->path, change->git_depth))
		return changes_add(list, change, why);

	g_autofree char *directory = git_directory(change->path, change->git_depth);
	g_autofree char *title = git_title(git_name(change->path, change->git_depth));
	g_autofree char *shown = text_printable(title);
	g_autofree char *note = g_strdup_printf("%.100s: %s", shown, why);

	for (size_t i = list->len; i-- > 0 && list->len - i <= MOST_TITLES;) {
		const struct change *said = &g_array_index(list, struct change, i);

		if (text_equal(said->path, directory) && text_equal(said->note, note))
			return;
	}
	changes_add(list, &(struct change){ directory, 1, { S_IFDIR }, { S_IFDIR } }, note);
}

/* The index learns of each change here, so that no guard takes it for a tool's doing. */
static void record(struct index *index, const struct change *change, int64_t changeset)
{
	unsigned roles =
		entry_load(index->store, change->path).roles ?: (index->undo ? ROLE_TRACKED : 0);

	entry_save(index->store, change->path,
	           &(struct entry){ change->new, roles, change->git_depth });
	change_save(index->store, change, &changeset, 1);
}

static void record_move_of(Store *store, const char *from, const char *to, int64_t changeset)
{
	struct entry entry = entry_load(store, from);

	entry_save(store, from, &(struct entry){ 0 });
	entry_save(store, to, &entry);
	if (!(entry.roles & ROLE_TRACKED))
		return;
	change_save(store,
	            &(struct change){ (char *)from, entry.git_depth, .old = entry.state,
	                              .old_id = entry_id(&entry) },
	            &changeset, 1);
	change_save(store,
	            &(struct change){ (char *)to, entry.git_depth, .new = entry.state,
	                              .new_id = entry_id(&entry) },
	            &changeset, 1);
}

static void record_move(Store *store, const struct change *move, int64_t changeset)
{
	g_autoptr(GPtrArray) below = entries_below(store, move->note);

	if (entry_load(store, move->note).state.mode)
		record_move_of(store, move->note, move->path, changeset);
	for (size_t i = 0; i < below->len; i++) {
		g_autofree char *to =
			g_strconcat(move->path, (char *)below->pdata[i] + strlen(move->note), NULL);

		record_move_of(store, below->pdata[i], to, changeset);
	}
}

static bool failure_at_path(const struct change *change, GError **error)
{
	g_autofree char *name = change_name(change);

	return failure_within(error, "%.300s", name);
}

/* Only after all that is to be written has been, since it may be the only copy in the workspace. */
static bool is_removal(const struct change *change)
{
	return !change->new.mode || (S_ISDIR(change->old.mode) && !S_ISDIR(change->new.mode));
}

/* A folder that is to be closed to us gets its mode after what it holds. */
static bool write_path(struct index *index, const struct change *change, int64_t changeset,
                       GError **error)
{
	struct change open = *change;

	open.new.mode |= S_ISDIR(open.new.mode) ? S_IRWXU : 0;
	if (!restore_path(index, &open, error))
		return failure_at_path(change, error);
	record(index, change, changeset);
	return true;
}

static bool remove_path(struct index *index, struct rewind *rewind, const struct change *change,
                        int64_t changeset, GError **error)
{
	g_autoptr(GError) why = NULL;

	if (restore_path(index, change, &why)) {
		record(index, change, changeset);
	} else if (why->code != ENOTEMPTY) {
		g_propagate_error(error, g_steal_pointer(&why));
		return failure_at_path(change, error);
	} else if (!git_is_internal(change->path, change->git_depth)) {
		rewind_note(rewind->left, change, why->message);
	}
	return true;
}

/* The plan is sorted, so folders are made before what they hold and removed after it. */
static bool carry_out(struct index *index, struct rewind *rewind, int64_t changeset, GError **error)
{
	bool going = true;
	size_t written = 0;

	for_each_change (move, rewind->moves) {
		if (!restore_move(index, move->note, move->path, error))
			return failure_at_path(move, error);
		record_move(index->store, move, changeset);
	}
	for_each_change (change, rewind->plan)
		written += going = going && (is_removal(change) ||
		                             write_path(index, change, changeset, error));
	while (written-- > 0) {
		const struct change *change = &g_array_index(rewind->plan, struct change, written);

		if (is_removal(change))
			going = going && remove_path(index, rewind, change, changeset, error);
		else if (S_ISDIR(change->new.mode) && ~change->new.mode & S_IRWXU)
			restore_path(index, change, NULL);
	}
	return going;
}

#define REVERSED "(SELECT value FROM json_each((SELECT reverses FROM changesets WHERE id = ?1)))"

/* A redo that overwrote nothing does not stand itself: the calls that it brought back do. One that
 * stopped stands for what it did, so that this can be taken back too. */
static void close_changeset(Store *store, int64_t changeset, bool is_done)
{
	Database *db = store->db;
	g_autoptr(GArray) changes = changes_of_changeset(store, changeset, CHANGES_MADE);
	g_autofree char *git = summarize_git(store, changes);

	execute(db, "DELETE FROM pending");
	execute(db,
	        "UPDATE changesets SET keeper = NULL, git = ?, stands = stands OR ? WHERE id = ?",
	        TEXT(git), NUMBER(!is_done), NUMBER(changeset));
	if (!is_done)
		return execute(db,
		               "DELETE FROM changesets WHERE id = ?1"
		               "  AND NOT EXISTS (SELECT 1 FROM changes WHERE changeset = ?1)",
		               NUMBER(changeset));
	execute(db, "UPDATE changesets SET stands = 0, reversed_by = ?1 WHERE id IN " REVERSED,
	        NUMBER(changeset));
	execute(db,
	        "UPDATE changesets SET stands = 1, reversed_by = NULL WHERE reversed_by IN " REVERSED
	        " AND NOT (SELECT stands FROM changesets WHERE id = ?1)",
	        NUMBER(changeset));
}

static void save_pending(Store *store, const GArray *changes)
{
	for_each_change (change, changes)
		execute(store->db, "INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		        TEXT(change->path), TEXT(change->note), NUMBER(change->git_depth),
		        NUMBER(change->old_id), NUMBER(change->old.mode),
		        NUMBER(change->old.content), NUMBER(change->new.mode),
		        NUMBER(change->new.content));
}

bool rewind_apply(struct index *index, struct rewind *rewind, int64_t changeset, GError **error)
{
	save_pending(index->store, rewind->moves);
	save_pending(index->store, rewind->plan);
	if (rewind->moves->len + rewind->plan->len > 0)
		store_make_durable(index->store);

	bool is_done = carry_out(index, rewind, changeset, error);

	close_changeset(index->store, changeset, is_done);
	return is_done;
}

static bool has_id(const struct index *index, const char *path, int64_t id)
{
	auto_fd int folder = index_open_parent(index, path);
	struct entry entry = entry_stat(folder, path_name(path));

	return entry_id(&entry) == id;
}

static void recover_move(struct index *index, struct rewind *rewind, const struct change *move,
                         int64_t changeset)
{
	if (has_id(index, move->path, move->old_id) ||
	    (has_id(index, move->note, move->old_id) &&
	     restore_move(index, move->note, move->path, NULL)))
		record_move(index->store, move, changeset);
	else
		changes_add(rewind->left, move, NULL);
}

/* Each path is as it was, as it should be, or on the way; any other has been changed since. */
static void recover_change(struct index *index, struct rewind *rewind, const struct change *change,
                           int64_t changeset)
{
	restore_clear_up(index, change);

	struct state now =
		index_look(index, change->path, &(struct entry){ .git_depth = change->git_depth })
			.state;

	if (state_equal(now, change->new)) {
		if (!state_equal(entry_load(index->store, change->path).state, now))
			record(index, change, changeset);
	} else if (state_equal(now, change->old) ||
	           (S_ISDIR(now.mode) && S_ISDIR(change->new.mode)) ||
	           (!now.mode && S_ISDIR(change->old.mode) != S_ISDIR(change->new.mode))) {
		changes_add(rewind->plan, change, NULL);
	} else {
		changes_add(rewind->left, change, NULL);
	}
}

static GArray *load_pending(Store *store)
{
	GArray *pending = changes_new();
	g_autoptr(Rows) rows =
		query(store->db, "SELECT * FROM pending ORDER BY source IS NULL, path");

	while (next_row(store->db, rows))
		changes_add(
			pending,
			&(struct change){ (char *)column_text(rows, 0), column_number(rows, 2),
		                          .old = { column_number(rows, 4), column_number(rows, 5) },
		                          .new = { column_number(rows, 6), column_number(rows, 7) },
		                          .old_id = column_number(rows, 3) },
			column_text(rows, 1));
	return pending;
}

void rewind_recover(struct index *index)
{
	Store *store = index->store;

	if (!query_number(store->db, "SELECT 1 FROM pending"))
		return;

	int64_t changeset =
		query_number(store->db, "SELECT max(id) FROM changesets WHERE kind IN ('" KIND_UNDO
	                                "', '" KIND_REDO "')");
	g_autoptr(GArray) pending = load_pending(store);
	auto_rewind struct rewind rewind = rewind_new();
	g_autoptr(GError) error = NULL;

	for_each_change (change, pending)
		(change->note ? recover_move : recover_change)(index, &rewind, change, changeset);
	close_changeset(store, changeset, carry_out(index, &rewind, changeset, &error));
	if (error)
		index_notice(index, "An undo that was cut short could not be finished: %s",
		             error->message);
	else
		index_notice(index, "An undo that was cut short has been finished%s",
		             rewind.left->len ? ", but for paths that had changed since" : "");
}
