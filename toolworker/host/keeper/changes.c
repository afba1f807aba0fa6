#include "toolworker/host/keeper/changes.h"

#include <inttypes.h>

#include "common/text.h"
#include "toolworker/host/keeper/git.h"

void change_save(Store *store, const struct change *change, const int64_t *changesets, size_t count)
{
	int64_t seq = count ? query_number(store->db, "SELECT max(seq) FROM changes") + 1 : 0;

	for (size_t i = 0; i < count; i++)
		execute(store->db,
		        "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		        NUMBER(changesets[i]), NUMBER(seq), TEXT(change->path),
		        NUMBER(change->git_depth), NUMBER(change->old.mode),
		        NUMBER(change->old.content), NUMBER(change->old.skip),
		        NUMBER(change->old_id), NUMBER(change->new.mode),
		        NUMBER(change->new.content), NUMBER(change->new.skip),
		        NUMBER(change->new_id), TEXT(change->note));
}

static void change_clear(void *data)
{
	struct change *change = data;

	g_free(change->path);
	g_free(change->note);
}

GArray *changes_new(void)
{
	GArray *changes = g_array_new(false, false, sizeof(struct change));

	g_array_set_clear_func(changes, change_clear);
	return changes;
}

void changes_add(GArray *changes, const struct change *change, const char *note)
{
	struct change copy = *change;

	copy.path = g_strdup(change->path);
	copy.note = g_strdup(note);
	g_array_append_val(changes, copy);
}

static int compare_changes(const void *a, const void *b)
{
	return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

void changes_sort(GArray *changes)
{
	g_array_sort(changes, compare_changes);
}

struct change *changes_find(const GArray *changes, const char *path)
{
	return changes->len ? bsearch(&(struct change){ (char *)path }, changes->data, changes->len,
	                              sizeof(struct change), compare_changes)
	                    : NULL;
}

/* All are asked about before any is dropped, so that `wanted` may search them. */
void changes_keep_only(GArray *changes, bool (*wanted)(const struct change *change, void *data),
                       void *data)
{
	struct change *all = (struct change *)changes->data;
	g_autofree bool *stays = g_new(bool, changes->len);
	size_t kept = 0;

	for (size_t i = 0; i < changes->len; i++)
		stays[i] = wanted(&all[i], data);
	for (size_t i = 0; i < changes->len; i++) {
		struct change change = all[i];

		if (stays[i]) {
			all[i] = all[kept];
			all[kept++] = change;
		}
	}
	g_array_set_size(changes, kept);
}

static bool is_new_object(const struct change *change, const GArray *changes)
{
	if (change->old.mode || !git_is_object(change->path, change->git_depth))
		return false;

	g_autofree char *directory = git_directory(change->path, change->git_depth);
	g_autofree char *head = path_join(directory, "HEAD");
	const struct change *made = changes_find(changes, head);

	return !made || made->old.mode; /* a whole new repository may go again */
}

static bool has_effect(const struct change *change, void *changes)
{
	return (change->old.mode || change->new.mode) && !state_equal(change->old, change->new) &&
	       (change->note || !is_new_object(change, changes));
}

void changes_keep_effective(GArray *changes)
{
	changes_keep_only(changes, has_effect, changes);
}

static struct state state_at(Rows *row, int column)
{
	return (struct state){ column_number(row, column), column_number(row, column + 1),
		               column_number(row, column + 2) };
}

/* A look in the middle of a rename can meet the new name without the old one. */
static void pair_late_renames(GArray *changes)
{
	g_autoptr(GHashTable) arrivals = g_hash_table_new(g_int64_hash, g_int64_equal);

	for_each_change (change, changes)
		if (change->old.skip == SKIP_MOVED_IN && change->first_id)
			g_hash_table_insert(arrivals, &change->first_id, change);
	for_each_change (change, changes) {
		struct change *arrival = g_hash_table_lookup(arrivals, &change->old_id);

		if (arrival)
			arrival->old.skip = SKIP_NONE;
	}
}

GArray *changes_of_changesets(Store *store, const char *ids, enum which which)
{
	GArray *changes = changes_new();
	g_autoptr(Rows) rows =
		query(store->db,
	              "SELECT changes.* FROM json_each(?1) CROSS JOIN changes ON changeset = value "
	              "WHERE (guard IS NOT NULL) = ?2 ORDER BY changes.path, seq",
	              TEXT(ids), NUMBER(which == CHANGES_PUT_BACK));
	struct change *last = NULL;

	for (int64_t seq = 0; next_row(store->db, rows); seq = column_number(rows, 1)) {
		struct change row = { (char *)column_text(rows, 2), .old = state_at(rows, 4),
			              .old_id = column_number(rows, 7),
			              .first_id = column_number(rows, 11) };

		if (column_number(rows, 1) == seq)
			continue;
		if (last && text_equal(last->path, row.path)) {
			last->broken |=
				!last->note && !row.old.skip && !state_equal(last->new, row.old);
		} else {
			changes_add(changes, &row, column_text(rows, 12));
			last = &g_array_index(changes, struct change, changes->len - 1);
		}
		last->git_depth = column_number(rows, 3);
		last->new = state_at(rows, 8);
		last->new_id = column_number(rows, 11);
	}
	pair_late_renames(changes);
	changes_keep_effective(changes);
	return changes;
}

GArray *changes_of_changeset(Store *store, int64_t id, enum which which)
{
	g_autofree char *ids = g_strdup_printf("[%" PRId64 "]", id);

	return changes_of_changesets(store, ids, which);
}

enum skip change_skip(const struct change *change)
{
	if (S_ISDIR(change->old.mode) && S_ISDIR(change->new.mode))
		return SKIP_NONE;
	/* What cannot be kept is not removed, but it does not stand in the way of what was kept. */
	if (change->old.skip)
		return change->old.skip;
	return !change->old.mode || S_ISDIR(change->new.mode) ? change->new.skip : SKIP_NONE;
}
