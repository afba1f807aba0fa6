#include "toolworker/host/keeper/mirror.h"

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/arrivals.h"
#include "toolworker/host/keeper/cover.h"
#include "toolworker/host/keeper/guard.h"
#include "toolworker/host/keeper/journal.h"
#include "toolworker/host/keeper/scan.h"
#include "toolworker/host/keeper/steps.h"
#include "toolworker/shared/walk/beneath.h"

enum {
	MOST_NOTICES = 8,
	LARGEST_GUARDED = 1 << 20, /* which is kept whatever the limits are */
};

static int compare_paths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

GTree *path_set_new(void)
{
	return g_tree_new_full(compare_paths, NULL, g_free, NULL);
}

static void finding_clear(void *finding)
{
	g_free(((struct finding *)finding)->path);
}

void mirror_init(struct mirror *mirror, const Settings *settings, Store *store, int top)
{
	bool remote = is_remote(top);

	*mirror = (struct mirror){
		settings,
		store,
		watch_new(remote),
		top,
		remote,
		.undo = settings->config->undo.enabled,
		.max_file_size = settings->config->undo.max_file_size,
		.max_size = settings->config->undo.max_size,
		.max_files = settings->config->undo.max_files,
		.findings = g_array_new(false, false, sizeof(struct finding)),
		.unsettled = path_set_new(),
		.put_off = path_set_new(),
		.unread = path_set_new(),
		.link_targets = path_set_new(),
		.shared_inodes = g_hash_table_new(NULL, NULL),
		.departed = g_hash_table_new(NULL, NULL),
		.notices = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(mirror->findings, finding_clear);
}

void mirror_note_gap(struct mirror *mirror, enum gap gap, const char *path)
{
	if (!(mirror->gaps & GAP_BIT(gap)))
		mirror->gap_paths[-gap] = text_printable(*path ? path : ".");
	mirror->gaps |= GAP_BIT(gap);
}

void mirror_notice(struct mirror *mirror, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	if (mirror->notices->len < MOST_NOTICES)
		g_ptr_array_add(mirror->notices, text_printable(text));
	else if (mirror->notices->len == MOST_NOTICES)
		g_ptr_array_add(mirror->notices, g_strdup("There is more of the same"));
}

static int64_t keep(struct mirror *mirror, const char *path, const GString *bytes)
{
	if (mirror->room < 0)
		mirror->room = MAX(mirror->max_size - store_size(mirror->store), 0);

	bool fits = (int64_t)bytes->len < mirror->room;
	int64_t content = store_keep(mirror->store, bytes, fits || is_guarded(mirror, path));

	if (fits) /* if the bytes were there already, measuring again will show it */
		mirror->room -= bytes->len;
	else if (mirror->max_size - store_size(mirror->store) > (int64_t)bytes->len) {
		mirror->room = -1;
		return keep(mirror, path, bytes);
	}
	mirror->bytes_read += bytes->len;
	return content ?: GAP_FULL;
}

static int64_t read_link(struct mirror *mirror, int folder, const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, path_name(path), target, sizeof target);
	g_autoptr(GString) bytes = g_string_new_len(target, MAX(length, 0));

	return length < 0 ? GAP_UNREADABLE : keep(mirror, path, bytes);
}

static int64_t read_file(struct mirror *mirror, int folder, const char *path, size_t size)
{
	size_t most = mirror->max_file_size;

	if (size > most && (size > LARGEST_GUARDED || !is_guarded(mirror, path)))
		return GAP_LARGE;

	auto_fd int fd = open_below(folder, path_name(path), 0);
	g_autoptr(GString) bytes = g_string_sized_new(size);
	ssize_t got = fd < 0 ? -1 : 1;

	/* If it has grown since, there will be an event for that. */
	while (got > 0 && bytes->len < size)
		got = read_some(fd, bytes, size - bytes->len);
	return got < 0 ? GAP_UNREADABLE : keep(mirror, path, bytes);
}

struct entry mirror_look(struct mirror *mirror, const char *path)
{
	auto_fd int folder = open_parent(mirror->top, path);
	struct stat status;

	if (folder < 0 || fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == EACCES ? entry_load(mirror->store, path) : (struct entry){ 0 };

	struct entry entry = entry_from_status(&status);

	if (!entry.state.mode || S_ISDIR(status.st_mode))
		return entry;
	entry.state.content = is_hidden(mirror, path, false) ? GAP_SECRET
	                      : S_ISLNK(status.st_mode)
	                              ? read_link(mirror, folder, path)
	                              : read_file(mirror, folder, path, status.st_size);
	if (entry.state.content == GAP_UNREADABLE) { /* perhaps only its mode has changed */
		struct entry old = entry_load(mirror->store, path);

		if (entry_same_file(&old, &entry) && old.state.content > 0)
			entry.state.content = old.state.content;
	}
	if (status.st_nlink > 1)
		g_hash_table_add(mirror->shared_inodes, GSIZE_TO_POINTER(status.st_ino));
	return entry;
}

static bool differ(const struct entry *old, const struct entry *new)
{
	if (old->state.mode == new->state.mode && MIN(old->state.content, new->state.content) < 0)
		return !S_ISDIR(new->state.mode) && !entry_same_file(old, new);
	return !state_equal(old->state, new->state);
}

void mirror_record(struct mirror *mirror, const char *path, const struct entry *old,
                   const struct entry *new)
{
	int64_t content = new->state.content;

	if (content == GAP_FULL || content == GAP_CROWDED || content == GAP_UNREADABLE)
		mirror_note_gap(mirror, content, path);
	if (old->inode != new->inode && old->state.content >= 0 && !old->guard_only)
		g_hash_table_add(mirror->departed, GSIZE_TO_POINTER(old->inode));
	mirror->files += !old->state.mode - !new->state.mode;
	entry_save(mirror->store, path, new);
	if (mirror->tools_are_running && differ(old, new))
		g_array_append_val(mirror->findings,
		                   ((struct finding){ g_strdup(path), *old, *new }));
}

static bool read_files(struct mirror *mirror, int64_t deadline)
{
	for (GTreeNode *node; (node = g_tree_node_first(mirror->unread));) {
		if (g_get_monotonic_time() > deadline)
			return false;

		const char *path = g_tree_node_key(node);
		struct entry old = entry_load(mirror->store, path), new = mirror_look(mirror, path);

		new.guard_only = !g_tree_node_value(node);
		if (!S_ISDIR(old.state.mode) &&
		    !S_ISDIR(new.state.mode)) /* or an event is on its way */
			mirror_record(mirror, path, &old, &new);
		g_tree_remove(mirror->unread, path);
	}
	return true;
}

/* inotify names only the link that a file was changed through. */
static void read_other_names(struct mirror *mirror)
{
	if (g_hash_table_size(mirror->shared_inodes) == 0)
		return;

	g_autoptr(Rows) rows = query(mirror->store, "SELECT path, inode, guard_only FROM files");

	while (next_row(mirror->store, rows))
		if (g_hash_table_contains(mirror->shared_inodes,
		                          GSIZE_TO_POINTER(column_number(rows, 1))))
			g_tree_insert(mirror->unread, g_strdup(column_text(rows, 0)),
			              GINT_TO_POINTER(!column_number(rows, 2)));
	read_files(mirror, INT64_MAX);
	g_hash_table_remove_all(mirror->shared_inodes);
}

static void move_paths(GTree *from, GTree *to)
{
	for (GTreeNode *node = g_tree_node_first(from); node; node = g_tree_node_next(node))
		g_tree_insert(to, g_strdup(g_tree_node_key(node)), NULL);
	g_tree_remove_all(from);
}

static void find_suspects(struct mirror *mirror)
{
	g_autoptr(GTree) paths = path_set_new();

	guard_keep_open(mirror, mirror->top, "");
	if (!watch_collect(mirror->watch, paths))
		g_tree_insert(paths, g_strdup(""), NULL);
	if (!mirror->tools_are_running)
		move_paths(mirror->unsettled, paths);
	if (!mirror->glancing)
		move_paths(mirror->put_off, paths);
	scan_paths(mirror, paths);
}

static void judge(struct mirror *mirror, const struct finding *found)
{
	struct change change = { found->path, found->old.state, found->new.state };

	if (guard_put_back(mirror, found) || !mirror->call_is_running ||
	    (found->new.state.mode ? &found->new : &found->old)->guard_only)
		return;
	if (arrived_from_uncovered(mirror, found))
		change.old.content = GAP_ARRIVED;
	journal_add(mirror->store, &change);
}

bool mirror_update(struct mirror *mirror, int64_t deadline)
{
	int64_t began = arrivals_clock();
	int64_t running =
		query_number(mirror->store, "SELECT 1 + max(kind = '" STEP_CALL "') FROM steps "
	                                    "INDEXED BY open_steps WHERE last IS NULL");

	mirror->room = -1;
	mirror->tools_are_running = running > 0;
	mirror->call_is_running = running > 1;
	find_suspects(mirror);

	bool finished = read_files(mirror, deadline);

	if (finished)
		read_other_names(mirror);
	for (size_t i = 0; i < mirror->findings->len; i++)
		judge(mirror, &g_array_index(mirror->findings, struct finding, i));
	g_hash_table_remove_all(mirror->departed);
	mirror->last_look = began;
	g_array_set_size(mirror->findings, 0);
	return finished;
}
