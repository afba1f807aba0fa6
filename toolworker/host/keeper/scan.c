/* Finding what differs from the index, by names and times alone. */
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/tracking.h"
#include "toolworker/shared/walk/beneath.h"
#include "toolworker/shared/walk/walk.h"

struct scan {
	struct index *index;
	const char *urgent;
	GHashTable *seen;    /* the paths that are followed and still exist */
	GHashTable *walked;  /* the folders that were listed */
	GHashTable *closed;  /* those that could not be, of which the index knows no better */
	GPtrArray *findings; /* to be noted once it is known what has departed */

	/* New folders of a later rank wait, so that undo.max_files goes to sources first. */
	enum rank rank;
	GTree *waiting[RANK_REST + 1];

	char *parent_path; /* the last one asked about */
	struct entry parent;
};

static void note_departure(struct index *index, const char *path, const struct entry *old,
                           const struct entry *new)
{
	if (old->state.mode && (old->inode != new->inode || old->born != new->born))
		g_hash_table_insert(index->departed, GSIZE_TO_POINTER(old->inode),
		                    finding_new(path, old, new));
}

static void record(struct scan *scan, const char *path, const struct entry *old,
                   const struct entry *new)
{
	entry_save(scan->index->store, path, new);
	g_ptr_array_add(scan->findings, finding_new(path, old, new));
	g_clear_pointer(&scan->parent_path, g_free);
}

static void forget(struct scan *scan, const char *path)
{
	struct entry old = entry_load(scan->index->store, path), none = { 0 };

	if (!old.state.mode)
		return;
	note_departure(scan->index, path, &old, &none);
	record(scan, path, &old, &none);
	if (old.roles & (ROLE_GUARDED | ROLE_REF))
		g_tree_insert(scan->index->for_guards, g_strdup(path),
		              finding_new(path, &old, &none));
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
	g_autoptr(GPtrArray) known = entries_below(scan->index->store, folder);

	for (size_t i = 0; i < known->len; i++)
		if (!g_hash_table_contains(scan->seen, known->pdata[i]) &&
		    !lies_in_any(scan->closed, known->pdata[i]))
			forget(scan, known->pdata[i]);
}

static void note_closed(struct scan *scan, const char *path)
{
	g_hash_table_add(scan->closed, g_strdup(path));
	index_note_skip(scan->index, SKIP_UNREADABLE, path);
}

/* A walk visits a folder's entries together, so remembering one answer is enough. */
static struct entry parent_of(struct scan *scan, const char *path)
{
	g_autofree char *parent = path_parent(path);

	if (!text_equal(parent, scan->parent_path)) {
		scan->parent = entry_load(scan->index->store, parent);
		g_free(scan->parent_path);
		scan->parent_path = g_steal_pointer(&parent);
	}
	return scan->parent;
}

static bool is_closed(mode_t mode)
{
	return S_ISDIR(mode) && (~mode & (S_IRUSR | S_IXUSR));
}

/* A tool that closed a folder would hide what it had done there. An empty name is `parent`. */
static bool reopen(struct index *index, int parent, const char *name, const char *path)
{
	struct stat status;

	if (!index->tools_are_running ||
	    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
	    !is_closed(status.st_mode))
		return false;
	if (!set_folder_mode(parent, name, status.st_mode | S_IRUSR | S_IXUSR, status.st_mode))
		return false;
	index_notice(
		index,
		"The folder %.200s/ was given u+rx again, since undo and guards must see into it",
		*path ? path : ".");
	return true;
}

/* So that an edit of .gitignore can neither drop a folder nor pass off its files as new. */
static enum skip keep_steady(struct index *index, const char *path, struct state old,
                             enum skip wanted)
{
	if (!S_ISDIR(old.mode) || old.skip == wanted)
		return wanted;
	if (index->undo && !old.skip && !g_tree_lookup_node(index->unsettled, path))
		index_notice(index, "Undo %s tracking %.200s/: %s",
		             index->tools_are_running ? "will stop" : "has stopped", path,
		             skip_reason(wanted));
	if (!index->tools_are_running)
		return wanted;
	path_set_add(index->unsettled, path);
	return old.skip;
}

static enum rank folder_rank(const char *path, const struct entry *entry)
{
	if (text_equal(path_name(path), ".git") || git_is_internal(path, entry->git_depth))
		return RANK_HISTORY;
	return entry->roles & ROLE_IGNORED ? RANK_REST : RANK_SOURCE;
}

/* Files join the index only once the scan is over. The last quarter is kept for later sources. */
static bool is_crowded(const struct scan *scan, enum rank rank)
{
	const struct index *index = scan->index;
	int64_t most = index->settings->config->undo.max_files;

	return index->files + scan->findings->len + g_tree_nnodes(index->unread) >
	       (rank == RANK_REST ? most - most / 4 : most);
}

static void save_folder(struct scan *scan, const char *path, const struct entry *old,
                        const struct entry *new)
{
	if (S_ISDIR(old->state.mode) && old->git_depth != 1 && new->git_depth == 1)
		path_set_add(scan->index->new_repositories, path);
	if (old->state.mode != new->state.mode || old->state.skip != new->state.skip ||
	    old->inode != new->inode || old->born != new->born || old->roles != new->roles ||
	    old->git_depth != new->git_depth || new->state.skip == SKIP_CROWDED)
		record(scan, path, old, new);
}

/* A linked worktree's own folder looks like one, but is a part of its repository. */
static bool is_git_directory(int fd, const char *path, int depth)
{
	return text_equal(path_name(path), ".git") ||
	       (git_is_directory(fd) &&
	        !(depth == 3 && g_str_has_prefix(git_name(path, depth), "worktrees/")));
}

/* Returns whether to list it. It is watched first, so that nothing falls between the two. */
static bool consider_folder(struct scan *scan, const struct walk_entry *at, const struct entry *old,
                            struct entry *new)
{
	struct index *index = scan->index;
	enum skip skip = parent_of(scan, at->path).state.skip;

	if (!skip && folder_rank(at->path, new) == RANK_SOURCE &&
	    counts_as_ignored(at->path, walk_ignored(at)))
		new->roles |= ROLE_IGNORED;

	enum rank rank = folder_rank(at->path, new);

	if (!skip && !old->state.mode && rank > scan->rank) {
		path_set_add(scan->waiting[rank], at->path);
		return false;
	}
	if (is_closed(new->state.mode) && !is_closed(old->state.mode) &&
	    reopen(index, at->folder, at->name, at->path))
		new->state.mode |= S_IRUSR | S_IXUSR;

	auto_fd int fd = open_below(at->folder, at->name, O_DIRECTORY);
	bool readable = fd >= 0 && watch_folder(index->watch, fd, at->path);

	if (!readable && errno != ENOENT)
		note_closed(scan, at->path);
	if (is_git_directory(fd, at->path, new->git_depth))
		new->git_depth = 1;
	skip = skip ?: folder_skip(index, fd, at->path, new);
	if (!skip && !(S_ISDIR(old->state.mode) && !old->state.skip))
		skip = !readable                ? SKIP_UNREADABLE
		       : is_crowded(scan, rank) ? SKIP_CROWDED
		                                : SKIP_NONE;
	new->state.skip = keep_steady(index, at->path, old->state, skip);
	save_folder(scan, at->path, old, new);
	return readable;
}

static bool seems_unchanged(const struct index *index, const char *path, const struct entry *old,
                            const struct entry *new)
{
	return entry_same_file(old, new) && old->ctime && new->ctime == old->ctime &&
	       old->born == new->born && old->roles == new->roles &&
	       old->git_depth == new->git_depth && !old->state.skip &&
	       !is_hidden(index, path, false);
}

static void consider_file(struct scan *scan, const struct walk_entry *at, const struct entry *old,
                          const struct entry *new, bool trust_times)
{
	struct index *index = scan->index;

	if (S_ISDIR(old->state.mode))
		forget(scan, at->path);
	if (S_ISLNK(new->state.mode))
		note_link(index, at->folder, at->path);
	else if (new->roles & ROLE_GUARDED)
		watch_file(index->watch, at->folder, at->name, at->path);
	if (trust_times && seems_unchanged(index, at->path, old, new))
		return;
	if ((ROLE_GUARDED | ROLE_REF) & new->roles)
		g_tree_insert(index->for_guards, g_strdup(at->path),
		              finding_new(at->path,
		                          S_ISDIR(old->state.mode) ? &(struct entry){ 0 } : old,
		                          new));
	else if (index->guards_only && S_ISREG(old->state.mode) && old->inode == new->inode)
		path_set_add(index->postponed, at->path);
	else
		index_read_later(index, at->path, new, text_equal(at->path, scan->urgent));
}

/* Returns whether it is a folder to list. */
static bool consider(struct scan *scan, const struct walk_entry *at, bool trust_times)
{
	struct index *index = scan->index;
	struct entry parent = parent_of(scan, at->path);
	int depth = parent.git_depth ? parent.git_depth + 1 : 0;
	bool is_folder = at->type == DT_DIR;
	unsigned roles = roles_of(index, &parent, at->path, depth, is_folder);

	if (is_folder ? parent.state.skip && !guards_look_into(index, at->folder, at->path, depth)
	              : !(roles & ~ROLE_IGNORED))
		return false;

	struct entry old = entry_load(index->store, at->path),
		     new = entry_stat(at->folder, at->name);

	if (!new.state.mode || S_ISDIR(new.state.mode) != is_folder) /* an event is on its way */
		return false;
	new.roles = roles;
	new.git_depth = depth;
	g_hash_table_add(scan->seen, g_strdup(at->path));
	note_departure(index, at->path, &old, &new);
	if (is_folder)
		return consider_folder(scan, at, &old, &new);
	consider_file(scan, at, &old, &new, trust_times);
	return false;
}

/* A walk's paths begin at its top, which may be the repository outside the workspace. */
struct walk_from {
	struct scan *scan;
	const char *top;
};

static enum walk_action visit(const struct walk_entry *entry, void *data)
{
	const struct walk_from *from = data;
	g_autofree char *path = path_join(from->top, entry->path);
	struct walk_entry at = *entry;

	at.path = path;
	if (at.type == DT_DIR && from->scan->index->on_folder)
		from->scan->index->on_folder();
	return consider(from->scan, &at, true) ? WALK_ENTER : WALK_SKIP;
}

static void on_unreadable(const char *relative, int cause G_GNUC_UNUSED, void *data)
{
	const struct walk_from *from = data;
	g_autofree char *path = path_join(from->top, text_equal(relative, ".") ? "" : relative);

	note_closed(from->scan, path);
}

static void walk_folder(struct scan *scan, const char *folder)
{
	const struct index *index = scan->index;
	struct walk_from from = { scan, *folder == '/' ? index->settings->plan->repository : "" };
	const char *start = folder + strlen(from.top);
	struct walk walk = { *folder == '/' ? index->repository : index->top,
		             start + (*start == '/'),
		             1,
		             visit,
		             on_unreadable,
		             &from };

	g_hash_table_add(scan->walked, g_strdup(folder));
	if (!walk_tree(&walk, NULL) && (errno == EACCES || errno == ENAMETOOLONG))
		note_closed(scan, folder);
	forget_unseen_below(scan, folder);
}

/* Neither top is itself a part of undo. */
static void scan_top(struct scan *scan, int fd, const char *path)
{
	struct index *index = scan->index;
	struct entry old = entry_load(index->store, path);
	struct entry new = { { S_IFDIR, .skip = *path ? SKIP_GIT : SKIP_NONE },
		             .git_depth = *path || git_is_directory(fd) };

	index->files =
		query_number(index->store->db, "SELECT count(*) FROM files") - scan->findings->len;
	watch_folder(index->watch, fd, path);
	save_folder(scan, path, &old, &new);
	walk_folder(scan, path);
}

/* An event can mean a change that the times do not show, so a file is read whatever they say. */
static void scan_path(struct scan *scan, const char *path)
{
	struct index *index = scan->index;
	g_autofree char *parent = path_parent(path);
	struct walk_entry at = { .name = path_name(path), .path = path };
	struct stat status;

	if (!*path || text_equal(path, index->settings->plan->repository))
		return scan_top(scan, *path ? index->repository : index->top, path);
	/* A folder that has left the index may still have its watch. */
	if (!S_ISDIR(parent_of(scan, path).state.mode))
		return;

	auto_fd int folder = at.folder = index_open(index, parent);
	bool exists = folder >= 0 && fstatat(folder, at.name, &status, AT_SYMLINK_NOFOLLOW) == 0;

	if (!exists && (errno == EACCES || errno == ENAMETOOLONG))
		return note_closed(scan, parent);
	at.type = exists ? IFTODT(status.st_mode) : DT_UNKNOWN;
	if (at.type == DT_DIR && *path != '/' && lies_in_any(scan->walked, path))
		return;

	bool was_folder = S_ISDIR(entry_load(index->store, path).state.mode);
	g_autoptr(Ignore) rules =
		at.type == DT_DIR && *path != '/' ? ignore_load(index->top, parent) : NULL;

	at.rules = rules;
	if (exists && consider(scan, &at, false))
		return walk_folder(scan, path);
	if (was_folder)
		forget_unseen_below(scan, path);
	if (!exists || !g_hash_table_contains(scan->seen, path))
		forget(scan, path);
}

static GHashTable *name_set_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void scan_paths(struct index *index, GTree *paths, const char *urgent)
{
	g_autoptr(GHashTable) seen = name_set_new(), walked = name_set_new(),
			      closed = name_set_new();
	g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(finding_free);
	g_autoptr(GTree) history = path_set_new(), rest = path_set_new();
	struct scan scan = { index,
		             urgent,
		             seen,
		             walked,
		             closed,
		             findings,
		             .waiting = { [RANK_SOURCE] = paths, history, rest } };

	for (scan.rank = RANK_SOURCE; scan.rank <= RANK_REST; scan.rank++) {
		g_hash_table_remove_all(walked);
		for_each_node (node, scan.waiting[scan.rank])
			scan_path(&scan, g_tree_node_key(node));
	}
	for (size_t i = 0; i < findings->len; i++)
		index_note(index, findings->pdata[i]);
	g_free(scan.parent_path);
}

static void move_paths(GTree *from, GTree *to)
{
	for_each_node (node, from)
		path_set_add(to, g_tree_node_key(node));
	g_tree_remove_all(from);
}

static void add_folders_to_reconsider(const struct index *index, GTree *paths)
{
	g_autoptr(GTree) folders = path_set_new();

	for_each_node (node, paths) {
		const char *path = g_tree_node_key(node);
		g_autofree char *folder =
			decides_for_folder(index, path_name(path)) ? path_parent(path) : NULL;

		if (folder && !text_equal(path_name(folder), ".git"))
			path_set_add(folders, folder);
	}
	move_paths(folders, paths);
}

void index_scan(struct index *index, const char *urgent)
{
	const char *repository = index->repository >= 0 ? index->settings->plan->repository : NULL;
	g_autoptr(GTree) paths = path_set_new();
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	index->this_look = now.tv_sec * INT64_C(1000000000) + now.tv_nsec - COARSEST_TICK_NS;
	reopen(index, index->top, "", "");
	if (repository)
		reopen(index, index->repository, "", repository);
	if (!watch_collect(index->watch, paths)) {
		path_set_add(paths, "");
		path_set_add(paths, repository ?: "");
	}
	add_folders_to_reconsider(index, paths);
	if (!index->tools_are_running)
		move_paths(index->unsettled, paths);
	if (!index->guards_only)
		move_paths(index->postponed, paths);
	if (urgent)
		path_set_add(paths, urgent);
	if (g_tree_nnodes(paths) > 0)
		scan_paths(index, paths, urgent);
}
