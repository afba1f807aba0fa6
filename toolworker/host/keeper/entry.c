#include "toolworker/host/keeper/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static int64_t nanoseconds(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

struct entry entry_stat(int folder, const char *name)
{
	struct statx status;

	if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
	          STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
		return (struct entry){ 0 };

	mode_t mode = status.stx_mode;
	int64_t ctime = nanoseconds(status.stx_ctime);
	int64_t tick = status.stx_ctime.tv_nsec ? COARSEST_TICK_NS : 100 * COARSEST_TICK_NS;

	errno = ENOTSUP;
	if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
		return (struct entry){ 0 };
	return (struct entry){
		.state.mode = mode & ~(S_ISUID | S_ISGID), /* which undo neither sets nor clears */
		.inode = status.stx_ino,
		.born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
		.size = status.stx_size,
		.mtime = nanoseconds(status.stx_mtime),
		.ctime = ctime > g_get_real_time() * 1000 - tick ? 0 : ctime,
		.is_linked = !S_ISDIR(mode) && status.stx_nlink > 1,
	};
}

bool entry_same_file(const struct entry *a, const struct entry *b)
{
	return a->state.mode && !S_ISDIR(a->state.mode) &&
	       (a->state.mode & S_IFMT) == (b->state.mode & S_IFMT) && a->inode == b->inode &&
	       a->size == b->size && a->mtime == b->mtime;
}

int64_t entry_id(const struct entry *entry)
{
	return entry->born
	               ? (uint64_t)entry->inode << 32 ^ (uint64_t)entry->inode >> 32 ^ entry->born
	               : 0;
}

struct entry entry_load(Store *store, const char *path)
{
	g_autoptr(Rows) row = query(store->db, "SELECT * FROM files WHERE path = ?", TEXT(path));

	if (!next_row(store->db, row))
		return (struct entry){ 0 };
	return (struct entry){
		.state = { column_number(row, 1), column_number(row, 2), column_number(row, 3) },
		.roles = column_number(row, 4),
		.git_depth = column_number(row, 5),
		.inode = column_number(row, 6),
		.born = column_number(row, 7),
		.size = column_number(row, 8),
		.mtime = column_number(row, 9),
		.ctime = column_number(row, 10),
	};
}

void entry_save(Store *store, const char *path, const struct entry *entry)
{
	if (!entry->state.mode)
		return execute(store->db, "DELETE FROM files WHERE path = ?", TEXT(path));
	execute(store->db, "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	        TEXT(path), NUMBER(entry->state.mode), NUMBER(entry->state.content),
	        NUMBER(entry->state.skip), NUMBER(entry->roles), NUMBER(entry->git_depth),
	        NUMBER(entry->inode), NUMBER(entry->born), NUMBER(entry->size),
	        NUMBER(entry->mtime), NUMBER(entry->ctime));
}

GPtrArray *entries_below(Store *store, const char *folder)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	/* '0' is the character after '/'. */
	g_autoptr(Rows) rows =
		*folder ? query(store->db,
	                        "SELECT path FROM files WHERE path > ?1 || '/' AND path < ?1 || '0'",
	                        TEXT(folder))
			: query(store->db,
	                        "SELECT path FROM files WHERE path > '' AND (path < '/' OR path >= '0')");

	while (next_row(store->db, rows))
		g_ptr_array_add(paths, g_strdup(column_text(rows, 0)));
	return paths;
}

bool state_equal(struct state a, struct state b)
{
	return a.mode == b.mode &&
	       (S_ISDIR(a.mode) || (a.content == b.content && !a.skip && !b.skip));
}

static const struct {
	const char *reason;
	bool is_a_loss;
} skips[SKIP_COUNT] = {
	[SKIP_LARGE] = { "it is larger than undo.max_file_size", true },
	[SKIP_SECRET] = { "it is a hidden secret" },
	[SKIP_FULL] = { "the store had reached undo.max_size, or its disk was full", true },
	[SKIP_UNREADABLE] = { "it could not be read", true },
	[SKIP_IGNORED] = { "it is an ignored folder" },
	[SKIP_GIT] = { "it is git's own data" },
	[SKIP_CROWDED] = { "the workspace has more than undo.max_files", true },
	[SKIP_MOVED_IN] = { "it was moved here from a place that is not tracked" },
	[SKIP_REBUILDABLE] = { "it is an ignored folder that can be rebuilt" },
};

const char *skip_reason(enum skip skip)
{
	return skip < SKIP_COUNT ? skips[skip].reason : "the reason is not known";
}

bool skip_is_a_loss(enum skip skip)
{
	return skip < SKIP_COUNT && skips[skip].is_a_loss;
}

char *path_parent(const char *path)
{
	return g_strndup(path, (strrchr(path, '/') ?: path) - path);
}

const char *path_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

char *path_join(const char *folder, const char *name)
{
	return g_strconcat(folder, *folder && *name ? "/" : "", name, NULL);
}

static int compare_paths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

GTree *path_map_new(GDestroyNotify free_value)
{
	return g_tree_new_full(compare_paths, NULL, g_free, free_value);
}

GTree *path_set_new(void)
{
	return path_map_new(NULL);
}

void path_set_add(GTree *set, const char *path)
{
	g_tree_insert(set, g_strdup(path), NULL);
}
