#include "toolworker/host/keeper/rewind.h"

#include "common/scope.h"
#include "toolworker/host/keeper/cover.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/steps.h"

static struct rewind rewind_new(void)
{
	return (struct rewind){ changes_new(), changes_new(), changes_new() };
}

void rewind_clear(struct rewind *rewind)
{
	g_clear_pointer(&rewind->plan, g_array_unref);
	g_clear_pointer(&rewind->conflicts, g_array_unref);
	g_clear_pointer(&rewind->left, g_array_unref);
}

static void add(GArray *changes, const char *path, struct state from, struct state to,
                const char *why)
{
	g_array_append_val(changes, ((struct change){ g_strdup(path), from, to, g_strdup(why) }));
}

/* Whether a file or a link stands where the path needs a folder, and is not about to become one. */
static bool is_cut_off(struct mirror *mirror, GHashTable *folders_to_be, const char *path)
{
	g_autofree char *parent = path_parent(path);
	auto_fd int folder = open_parent(mirror->top, path);

	if (folder >= 0 || (errno != ELOOP && errno != ENOTDIR))
		return false;
	return !g_hash_table_contains(folders_to_be, parent);
}

static const char *conflict(const struct change *change, struct state now)
{
	if (now.content < 0)
		return "what it holds now cannot be kept";
	if (!state_equal(now, change->new))
		return now.mode ? "it has changed since" : "it has been removed since";
	return change->broken ? "it was also changed between the calls" : NULL;
}

struct rewind rewind_plan(struct mirror *mirror, const GArray *changes)
{
	g_autoptr(GHashTable) folders_to_be = g_hash_table_new(g_str_hash, g_str_equal);
	struct rewind rewind = rewind_new();

	mirror->room = -1;
	for_each_change (change, changes) {
		const char *path = change->path;
		struct state now = mirror_look(mirror, path).state, wanted = change->old;
		int64_t gap = is_hidden(mirror, path, S_ISDIR(now.mode ?: wanted.mode))
		                      ? GAP_SECRET
		                      : change_gap(change);

		if (state_equal(now, wanted) && wanted.content >= 0)
			continue;
		if (gap) {
			add(rewind.left, path, change->old, change->new, gap_reason(gap));
		} else if (wanted.mode && is_cut_off(mirror, folders_to_be, path)) {
			add(rewind.conflicts, path, now, wanted,
			    "its folder is now a file or a link");
			add(rewind.left, path, now, wanted, "its folder is now a file or a link");
		} else {
			if (conflict(change, now))
				add(rewind.conflicts, path, now, wanted, conflict(change, now));
			if (S_ISDIR(wanted.mode))
				g_hash_table_add(folders_to_be, change->path);
			add(rewind.plan, path, now, wanted, NULL);
		}
	}
	return rewind;
}

/* A folder that is to be closed to us gets its mode after what it holds. */
static bool open_folder_first(struct mirror *mirror, const struct change *change, GError **error)
{
	struct state open = { change->new.mode | S_IRWXU };

	return !S_ISDIR(change->new.mode) ||
	       restore_path(mirror->store, mirror->top, change->path, open, error);
}

/* The mirror learns of it here, so that no guard takes it for a tool's doing. */
static void record(struct mirror *mirror, const struct change *change)
{
	struct entry entry = { change->new, .guard_only = !mirror->undo };

	entry_save(mirror->store, change->path, &entry);
	journal_add(mirror->store, change);
}

/* The plan is sorted, so folders are made before what they hold and removed after it. */
static void carry_out(struct mirror *mirror, struct rewind *rewind)
{
	Store *store = mirror->store;

	for_each_change (change, rewind->plan)
		open_folder_first(mirror, change, NULL); /* the next loop meets the same error */
	for (size_t i = rewind->plan->len; i-- > 0;) {
		const struct change *change = &g_array_index(rewind->plan, struct change, i);
		g_autoptr(GError) error = NULL;

		if (restore_path(store, mirror->top, change->path, change->new, &error))
			record(mirror, change);
		else
			add(rewind->left, change->path, change->old, change->new, error->message);
	}
}

static void finish(Store *store)
{
	execute(store, "DELETE FROM pending");
	execute(store,
	        "UPDATE steps SET last = ? WHERE last IS NULL AND kind IN ('" STEP_UNDO
	        "', '" STEP_REDO "')",
	        NUMBER(journal_end(store)));
}

void rewind_apply(struct mirror *mirror, struct rewind *rewind)
{
	for_each_change (change, rewind->plan)
		execute(mirror->store, "INSERT INTO pending VALUES (?, ?, ?, ?, ?)",
		        TEXT(change->path), NUMBER(change->old.mode), NUMBER(change->old.content),
		        NUMBER(change->new.mode), NUMBER(change->new.content));
	if (rewind->plan->len > 0)
		store_make_durable(mirror->store);
	carry_out(mirror, rewind);
	finish(mirror->store);
}

/* Each path is as it was, as it should be, or on the way; any other has been changed since. */
static bool is_untouched(const struct change *change, struct state now)
{
	return state_equal(now, change->old) || state_equal(now, change->new) ||
	       (S_ISDIR(now.mode) && S_ISDIR(change->new.mode)) ||
	       (!now.mode && S_ISDIR(change->old.mode) != S_ISDIR(change->new.mode));
}

void rewind_recover(struct mirror *mirror)
{
	if (!query_number(mirror->store, "SELECT 1 FROM pending"))
		return;

	auto_rewind struct rewind rewind = rewind_new();
	g_autoptr(Rows) rows = query(mirror->store, "SELECT * FROM pending ORDER BY path");

	mirror->room = -1;
	while (next_row(mirror->store, rows)) {
		const char *path = column_text(rows, 0);
		struct change change = { .old = { column_number(rows, 1), column_number(rows, 2) },
			                 .new = { column_number(rows, 3),
			                          column_number(rows, 4) } };

		restore_clear_up(mirror->top, path);
		if (is_untouched(&change, mirror_look(mirror, path).state))
			add(rewind.plan, path, change.old, change.new, NULL);
		else
			add(rewind.left, path, change.old, change.new, NULL);
	}
	carry_out(mirror, &rewind);
	finish(mirror->store);
	mirror_notice(mirror, "An undo that was cut short has been finished%s",
	              rewind.left->len ? ", but for paths that had changed since" : "");
}
