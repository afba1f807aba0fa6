#include "toolworker/host/keeper/scan.h"

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/cover.h"
#include "toolworker/host/keeper/guard.h"
#include "toolworker/shared/walk/beneath.h"
#include "toolworker/shared/walk/walk.h"

struct scan {
	struct mirror *mirror;
	GHashTable *seen;   /* the paths that are followed and still exist */
	GHashTable *walked; /* the folders that were listed */
	GHashTable *closed; /* those that could not be, of which the last picture stands */
	char *folder;       /* the last one asked about */
	int64_t folders_cover;
};

static void forget(struct mirror *mirror, const char *path)
{
	struct entry old = entry_load(mirror->store, path);

	if (old.state.mode)
		mirror_record(mirror, path, &old, &(struct entry){ 0 });
}

static bool lies_in_any(GHashTable *folders, const char *path)
{
	if (g_hash_table_size(folders) == 0 || !*path)
		return false;

	g_autofree char *parent = path_parent(path);

	return g_hash_table_contains(folders, parent) || lies_in_any(folders, parent);
}

static void forget_unseen_below(struct scan *scan, const char *folder)
{
	g_autoptr(GPtrArray) known = entries_below(scan->mirror->store, folder);

	for (size_t i = 0; i < known->len; i++)
		if (!g_hash_table_contains(scan->seen, known->pdata[i]) &&
		    !lies_in_any(scan->closed, known->pdata[i]))
			forget(scan->mirror, known->pdata[i]);
}

static void on_unreadable(const char *path, int cause G_GNUC_UNUSED, void *data)
{
	struct scan *scan = data;

	g_hash_table_add(scan->closed, g_strdup(text_equal(path, ".") ? "" : path));
	mirror_note_gap(scan->mirror, GAP_UNREADABLE, path);
}

/* A walk visits a folder's entries together, so remembering one answer is enough. */
static int64_t parents_cover(struct scan *scan, const char *path)
{
	g_autofree char *parent = path_parent(path);

	if (!text_equal(parent, scan->folder)) {
		scan->folders_cover = entry_load(scan->mirror->store, parent).state.content;
		g_free(scan->folder);
		scan->folder = g_steal_pointer(&parent);
	}
	return scan->folders_cover;
}

/* So that an edit of .gitignore can neither drop a folder nor pass off its files as new. */
static int64_t keep_cover_steady(struct mirror *mirror, const char *path, struct state old,
                                 int64_t wanted)
{
	if (!S_ISDIR(old.mode) || old.content == wanted)
		return wanted;
	if (mirror->undo && old.content == 0 && !g_tree_lookup_node(mirror->unsettled, path))
		mirror_notice(mirror, "Undo %s covering %.200s/: %s",
		              mirror->tools_are_running ? "will stop" : "has stopped", path,
		              gap_reason(wanted));
	if (!mirror->tools_are_running)
		return wanted;
	g_tree_insert(mirror->unsettled, g_strdup(path), NULL);
	return old.content;
}

/* Files join the mirror only once the scan is over. */
static bool is_crowded(const struct mirror *mirror)
{
	return mirror->files + g_tree_nnodes(mirror->unread) > mirror->max_files;
}

/* Returns whether to list it. It is watched first, so that nothing falls between the two. */
static bool consider_folder(struct scan *scan, const struct walk_entry *at, const struct entry *old,
                            struct entry *new)
{
	struct mirror *mirror = scan->mirror;
	auto_fd int fd = open_below(at->folder, at->name, O_DIRECTORY);
	bool readable = fd >= 0 && watch_folder(mirror->watch, fd, at->path);
	bool was_covered = S_ISDIR(old->state.mode) && old->state.content == 0;
	int64_t cover =
		parents_cover(scan, at->path) ?: folder_cover(mirror, at->path, walk_ignored(at));

	if (!readable && errno != ENOENT)
		on_unreadable(at->path, errno, scan);
	if (!cover && !was_covered)
		cover = !readable ? GAP_UNREADABLE : is_crowded(mirror) ? GAP_CROWDED : 0;
	new->state.content = keep_cover_steady(mirror, at->path, old->state, cover);
	if (old->state.mode != new->state.mode || old->state.content != new->state.content ||
	    old->inode != new->inode || old->guard_only != new->guard_only ||
	    new->state.content == GAP_CROWDED)
		mirror_record(mirror, at->path, old, new);
	g_clear_pointer(&scan->folder, g_free);
	return readable;
}

static bool seems_unchanged(const struct mirror *mirror, const char *path, const struct entry *old,
                            const struct entry *new)
{
	return old->ctime && old->ctime == new->ctime &&entry_same_file(old, new) &&
	       old->guard_only == new->guard_only && old->state.content > 0 &&
	       !is_hidden(mirror, path, false);
}

/* Returns whether it is a folder to list. */
static bool consider(struct scan *scan, const struct walk_entry *at, bool trust_times)
{
	struct mirror *mirror = scan->mirror;
	bool in_cover = parents_cover(scan, at->path) == 0, is_folder = at->type == DT_DIR;
	struct stat status;

	if (is_folder ? !in_cover && !may_hold_guarded(mirror, at->folder, at->path)
	              : !(in_cover && mirror->undo) && !is_guarded(mirror, at->path))
		return false;
	if (fstatat(at->folder, at->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;

	struct entry old = entry_load(mirror->store, at->path), new = entry_from_status(&status);

	if (!new.state.mode)
		return false;
	new.guard_only = !(in_cover && mirror->undo);
	g_hash_table_add(scan->seen, g_strdup(at->path));
	if (S_ISDIR(status.st_mode)) {
		if (is_closed(status.st_mode) && !is_closed(old.state.mode) &&
		    guard_keep_open(mirror, at->folder, at->path))
			new.state.mode |= S_IRUSR | S_IXUSR;
		return consider_folder(scan, at, &old, &new);
	}
	if (S_ISDIR(old.state.mode))
		forget(mirror, at->path);

	bool guarded = new.guard_only || is_guarded(mirror, at->path);

	if (S_ISLNK(status.st_mode))
		note_link(mirror, at->folder, at->path);
	else if (guarded)
		watch_file(mirror->watch, at->folder, at->name, at->path);
	if (trust_times && seems_unchanged(mirror, at->path, &old, &new))
		return false;
	if (mirror->glancing && !guarded && S_ISREG(old.state.mode) && old.inode == new.inode)
		g_tree_insert(mirror->put_off, g_strdup(at->path), NULL);
	else
		g_tree_insert(mirror->unread, g_strdup(at->path), GINT_TO_POINTER(!new.guard_only));
	return false;
}

static enum walk_step visit(const struct walk_entry *entry, void *scan)
{
	return consider(scan, entry, true) ? WALK_ENTER : WALK_SKIP;
}

static void walk_folder(struct scan *scan, const char *folder)
{
	struct walk walk = { scan->mirror->top, folder, 1, visit, on_unreadable, scan };

	g_hash_table_add(scan->walked, g_strdup(folder));
	if (!walk_tree(&walk, NULL) && (errno == EACCES || errno == ENAMETOOLONG))
		on_unreadable(folder, errno, scan);
	forget_unseen_below(scan, folder);
}

static void scan_top(struct scan *scan)
{
	struct mirror *mirror = scan->mirror;

	mirror->files = query_number(mirror->store, "SELECT count(*) FROM files");
	watch_folder(mirror->watch, mirror->top, "");
	walk_folder(scan, "");
}

/* An event can mean a change that the times do not show, so a file is read whatever they say. */
static void scan_path(struct scan *scan, const char *path)
{
	struct mirror *mirror = scan->mirror;
	g_autofree char *parent = path_parent(path);
	struct walk_entry at = { .name = path_name(path), .path = path };
	struct stat status;

	/* A folder that has left the mirror may still have its watch. */
	if (*parent && !S_ISDIR(entry_load(mirror->store, parent).state.mode))
		return;

	auto_fd int folder = at.folder = open_parent(mirror->top, path);
	bool was_folder = S_ISDIR(entry_load(mirror->store, path).state.mode);
	bool exists = folder >= 0 && fstatat(folder, at.name, &status, AT_SYMLINK_NOFOLLOW) == 0;

	if (!exists && (errno == EACCES || errno == ENAMETOOLONG))
		return on_unreadable(parent, errno, scan);
	at.type = exists ? IFTODT(status.st_mode) : DT_UNKNOWN;
	if (at.type == DT_DIR && lies_in_any(scan->walked, path))
		return;

	g_autoptr(Ignore) rules = at.type == DT_DIR ? ignore_load(mirror->top, parent) : NULL;

	at.rules = rules;
	if (exists && consider(scan, &at, false))
		return walk_folder(scan, path);
	if (was_folder)
		forget_unseen_below(scan, path);
	if (!exists || !g_hash_table_contains(scan->seen, path))
		forget(mirror, path);
}

static GHashTable *name_set_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* New rules may change the cover of any folder below them. */
static void add_folders_with_new_rules(GTree *paths)
{
	GSList *folders = NULL;

	for (GTreeNode *node = g_tree_node_first(paths); node; node = g_tree_node_next(node))
		if (text_equal(path_name(g_tree_node_key(node)), ".gitignore"))
			folders = g_slist_prepend(folders, path_parent(g_tree_node_key(node)));
	for (; folders; folders = g_slist_delete_link(folders, folders))
		g_tree_insert(paths, folders->data, NULL);
}

void scan_paths(struct mirror *mirror, GTree *paths)
{
	if (g_tree_nnodes(paths) == 0)
		return;

	g_autoptr(GHashTable) seen = name_set_new(), walked = name_set_new(),
			      closed = name_set_new();
	struct scan scan = { mirror, seen, walked, closed };

	add_folders_with_new_rules(paths);
	for (GTreeNode *node = g_tree_node_first(paths); node; node = g_tree_node_next(node)) {
		const char *path = g_tree_node_key(node);

		if (*path)
			scan_path(&scan, path);
		else
			scan_top(&scan);
	}
	g_free(scan.folder);
}
