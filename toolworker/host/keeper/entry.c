#include "toolworker/host/keeper/entry.h"

#include <string.h>

#include "toolworker/shared/walk/beneath.h"

int64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

struct entry entry_from_status(const struct stat *status)
{
	mode_t mode = status->st_mode;
	int64_t ctime = nanoseconds(status->st_ctim);
	int64_t tick = status->st_ctim.tv_nsec ? COARSEST_TICK_NS : 100 * COARSEST_TICK_NS;

	if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
		return (struct entry){ 0 };
	return (struct entry){
		.state.mode = mode & ~(S_ISUID | S_ISGID), /* which the keeper could not set */
		.inode = status->st_ino,
		.size = status->st_size,
		.mtime = nanoseconds(status->st_mtim),
		.ctime = ctime > g_get_real_time() * 1000 - tick ? 0 : ctime,
	};
}

bool entry_same_file(const struct entry *a, const struct entry *b)
{
	return a->state.mode && !S_ISDIR(a->state.mode) &&
	       (a->state.mode & S_IFMT) == (b->state.mode & S_IFMT) && a->inode == b->inode &&
	       a->size == b->size && a->mtime == b->mtime;
}

struct entry entry_load(Store *store, const char *path)
{
	g_autoptr(Rows) row = query(store,
	                            "SELECT mode, content, guard_only, inode, size, mtime, ctime "
	                            "FROM files WHERE path = ?",
	                            TEXT(path));

	if (!next_row(store, row))
		return (struct entry){ 0 };
	return (struct entry){ { column_number(row, 0), column_number(row, 1) },
		               column_number(row, 2),
		               column_number(row, 3),
		               column_number(row, 4),
		               column_number(row, 5),
		               column_number(row, 6) };
}

void entry_save(Store *store, const char *path, const struct entry *entry)
{
	if (!entry->state.mode)
		return execute(store, "DELETE FROM files WHERE path = ?", TEXT(path));
	execute(store, "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", TEXT(path),
	        NUMBER(entry->state.mode), NUMBER(entry->state.content), NUMBER(entry->guard_only),
	        NUMBER(entry->inode), NUMBER(entry->size), NUMBER(entry->mtime),
	        NUMBER(entry->ctime));
}

GPtrArray *entries_below(Store *store, const char *folder)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	/* '0' is the character after '/'. */
	g_autoptr(Rows) rows =
		*folder ? query(store,
	                        "SELECT path FROM files WHERE path > ?1 || '/' AND path < ?1 || '0'",
	                        TEXT(folder))
			: query(store, "SELECT path FROM files");

	while (next_row(store, rows))
		g_ptr_array_add(paths, g_strdup(column_text(rows, 0)));
	return paths;
}

bool state_equal(struct state a, struct state b)
{
	return a.mode == b.mode && (S_ISDIR(a.mode) || (a.content == b.content && a.content >= 0));
}

const char *gap_reason(enum gap gap)
{
	switch (gap) {
	case GAP_LARGE:
		return "it is larger than undo.max_file_size";
	case GAP_SECRET:
		return "it is a hidden secret";
	case GAP_FULL:
		return "the store had reached undo.max_size";
	case GAP_UNREADABLE:
		return "it could not be read";
	case GAP_IGNORED:
		return "it is an ignored folder";
	case GAP_GIT:
		return "it is git's own data";
	case GAP_CROWDED:
		return "the workspace has more than undo.max_files";
	case GAP_ARRIVED:
		return "it was moved here from a place that is not covered";
	}
	return "the reason is not known";
}

char *path_parent(const char *path)
{
	return g_strndup(path, (strrchr(path, '/') ?: path) - path);
}

const char *path_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

int open_parent(int top, const char *path)
{
	g_autofree char *parent = path_parent(path);

	return open_below(top, parent, O_DIRECTORY);
}
