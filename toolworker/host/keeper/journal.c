#include "toolworker/host/keeper/journal.h"

#include <inttypes.h>

#include "common/text.h"

enum {
	MOST_NAMED = 10,
	LONGEST_NAME = 200,
};

void journal_add(Store *store, const struct change *change)
{
	execute(store, "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?)", TEXT(change->path),
	        NUMBER(change->old.mode), NUMBER(change->old.content), NUMBER(change->new.mode),
	        NUMBER(change->new.content), TEXT(change->guard));
}

int64_t journal_end(Store *store)
{
	return query_number(store, "SELECT max(seq) FROM journal");
}

static void change_clear(void *data)
{
	struct change *change = data;

	g_free(change->path);
	g_free(change->guard);
}

GArray *changes_new(void)
{
	GArray *changes = g_array_new(false, false, sizeof(struct change));

	g_array_set_clear_func(changes, change_clear);
	return changes;
}

static void keep_only(GArray *changes, bool (*wanted)(const struct change *change, void *data),
                      void *data)
{
	struct change *all = (struct change *)changes->data;
	size_t kept = 0;

	for (size_t i = 0; i < changes->len; i++) {
		struct change change = all[i];

		if (wanted(&change, data)) {
			all[i] = all[kept];
			all[kept++] = change;
		}
	}
	g_array_set_size(changes, kept);
}

static bool has_effect(const struct change *change, void *unused G_GNUC_UNUSED)
{
	return (change->old.mode || change->new.mode) && !state_equal(change->old, change->new);
}

GArray *changes_of_steps(Store *store, const char *ids, enum which which)
{
	GArray *changes = changes_new();
	struct change *last = NULL;
	g_autoptr(Rows) rows = query(
		store,
		"SELECT DISTINCT journal.path, old_mode, old_content, new_mode, new_content, guard, seq "
		"FROM json_each(?1) AS chosen CROSS JOIN steps ON steps.id = chosen.value "
		"CROSS JOIN journal ON seq > first AND seq <= last "
		"WHERE (guard IS NOT NULL) = ?2 ORDER BY 1, seq",
		TEXT(ids), NUMBER(which == CHANGES_PUT_BACK));

	while (next_row(store, rows)) {
		struct state old = { column_number(rows, 1), column_number(rows, 2) };

		if (last && text_equal(last->path, column_text(rows, 0))) {
			last->broken |=
				!last->guard && old.content >= 0 && !state_equal(last->new, old);
		} else {
			g_array_append_val(
				changes,
				((struct change){ g_strdup(column_text(rows, 0)), old,
			                          .guard = g_strdup(column_text(rows, 5)) }));
			last = &g_array_index(changes, struct change, changes->len - 1);
		}
		last->new = (struct state){ column_number(rows, 3), column_number(rows, 4) };
	}
	keep_only(changes, has_effect, NULL);
	return changes;
}

GArray *changes_of_step(Store *store, int64_t id, enum which which)
{
	g_autofree char *ids = g_strdup_printf("[%" PRId64 "]", id);

	return changes_of_steps(store, ids, which);
}

static bool is_notable(const struct change *change, void *parents)
{
	return (change->old.mode && change->new.mode) ||
	       !S_ISDIR(change->old.mode | change->new.mode) ||
	       !g_hash_table_contains(parents, change->path);
}

void changes_keep_notable(GArray *changes)
{
	g_autoptr(GHashTable) parents =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for_each_change (change, changes)
		g_hash_table_add(parents, path_parent(change->path));
	keep_only(changes, is_notable, parents);
}

char change_letter(const struct change *change)
{
	return !change->old.mode ? 'A' : !change->new.mode ? 'D' : 'M';
}

int64_t change_gap(const struct change *change)
{
	if (S_ISDIR(change->old.mode) && S_ISDIR(change->new.mode))
		return 0;
	/* What cannot be kept is not removed, but it does not stand in the way of what was kept. */
	if (change->old.content < 0)
		return change->old.content;
	return !change->old.mode || S_ISDIR(change->new.mode) ? MIN(change->new.content, 0) : 0;
}

char *change_name(const struct change *change)
{
	g_autofree char *name = text_printable(change->path);

	return g_strconcat(name, S_ISDIR(change->new.mode ?: change->old.mode) ? "/" : "", NULL);
}

char *changes_summary(const GArray *notable)
{
	if (notable->len == 0)
		return NULL;

	GString *text = g_string_new(NULL);
	size_t named = 0, uncovered = 0;

	g_string_printf(text, "changed %u file%s:", notable->len, plural(notable->len));
	for_each_change (change, notable) {
		uncovered += change_gap(change) != 0;
		if (named == MOST_NAMED)
			continue;

		g_autofree char *name = change_name(change);
		size_t length = text_cut(name, strlen(name), LONGEST_NAME);

		g_string_append_printf(text, "%s %c %.*s%s", named++ ? "," : "",
		                       change_letter(change), (int)length, name,
		                       name[length] ? "…" : "");
	}
	if (named < notable->len)
		g_string_append_printf(text, ", and %zu more", notable->len - named);
	if (uncovered)
		g_string_append_printf(text, "; undo does not cover %zu", uncovered);
	return g_string_free(text, false);
}
