/* Reading files into the store, on several threads and in order of rank. */
#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/tracking.h"
#include "toolworker/shared/walk/beneath.h"

enum {
	LARGEST_GUARDED = 1 << 20, /* which is kept whatever the limits are */
	LARGEST_SOURCE = 16 << 20,
	FILES_FOR_THREADS = 16,
	MOST_HELD = 8 << 20, /* of what a thread has read while another was using the store */
	HELD_PER_FILE = 1 << 10,
};

struct unread {
	char *path;
	struct entry seen;
	int order;
};

/* A file that has been read. Its entry lacks the content's number while that is `packed`. */
struct look {
	char *path;
	struct entry entry;
	Packed *packed;
};

enum {
	URGENT = -1 /* before every rank */
};

static enum rank rank_of(const char *path, const struct entry *entry)
{
	if (entry->roles & ROLE_GUARDED && entry->size <= LARGEST_GUARDED)
		return RANK_GUARDED;
	/* A ref is tiny, and without it a commit cannot be undone. */
	if (git_is_internal(path, entry->git_depth) && !git_is_ref(path, entry->git_depth))
		return RANK_HISTORY;
	return entry->roles & ROLE_IGNORED || entry->size > LARGEST_SOURCE ? RANK_REST
	                                                                   : RANK_SOURCE;
}

/* Where room may run out the small come first, so that one large file cannot cost many. */
static int compare_unread(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	const struct unread *one = a, *other = b;

	if (one->order != other->order)
		return one->order - other->order;
	if (one->order > RANK_SOURCE && one->seen.size != other->seen.size)
		return one->seen.size < other->seen.size ? -1 : 1;
	return strcmp(one->path, other->path);
}

static void unread_free(void *unread)
{
	g_free(((struct unread *)unread)->path);
	g_free(unread);
}

GTree *unread_new(void)
{
	return g_tree_new_full(compare_unread, NULL, unread_free, NULL);
}

void index_read_later(struct index *index, const char *path, const struct entry *seen, bool urgent)
{
	struct unread unread = { g_strdup(path), *seen,
		                 urgent ? URGENT : (int)rank_of(path, seen) };

	g_tree_replace(index->unread, g_memdup2(&unread, sizeof unread), NULL);
}

/* The kernel grants a read lease only if nobody has the file open for writing, and only to its
 * owner. On a remote file system a refusal says nothing. It is given back at once, because an
 * open for writing with O_NONBLOCK fails meanwhile. */
static void ask_if_open(const struct index *index, int fd, struct entry *entry)
{
	if (!index->remote && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
		fcntl(fd, F_SETLEASE, F_UNLCK);
	else if (!index->remote && errno == EAGAIN)
		entry->is_open = true;
	else
		entry->may_be_open = true;
}

/* One that git has only refreshed gets the number that it had. */
static Packed *pack_git_index(Store *store, int fd, int64_t size, enum rank rank)
{
	g_autoptr(GString) bytes = read_up_to(fd, size);
	struct git_index parsed = { 0 };

	return !bytes ? NULL
	              : content_pack_bytes(store, bytes->str, bytes->len, rank,
	                                   git_index_parse(bytes, &parsed) ? parsed.digest : NULL);
}

/* Null if it cannot be read. If it has grown since, there will be an event for that. */
static Packed *pack(struct index *index, int folder, const char *name, const char *path,
                    struct entry *entry)
{
	enum rank rank = rank_of(path, entry);

	if (S_ISLNK(entry->state.mode)) {
		g_autofree char *target = link_target(folder, name);

		return target ? content_pack_bytes(index->store, target, strlen(target), rank, NULL)
		              : NULL;
	}

	auto_fd int fd = open_listed(folder, name);

	if (fd < 0)
		return NULL;
	ask_if_open(index, fd, entry);
	return git_is_index(path, entry->git_depth) && entry->size <= LARGEST_GIT_INDEX
	               ? pack_git_index(index->store, fd, entry->size, rank)
	               : content_pack_file(index->store, fd, entry->size, rank);
}

static struct entry load(const struct index *index, const char *path)
{
	hold_lock(&index->store->mutex);

	return entry_load(index->store, path);
}

/* It had no room last time, so do not fill the store again only to find that out. */
static bool is_hopeless(const struct index *index, const char *path, const struct entry *entry)
{
	if (rank_of(path, entry) <= RANK_SOURCE)
		return false;

	hold_lock(&index->store->mutex);

	return entry_load(index->store, path).state.skip == SKIP_FULL &&
	       entry->size > store_room(index->store, rank_of(path, entry));
}

static enum skip why_not_read(const struct index *index, const char *path,
                              const struct entry *entry)
{
	if (is_hidden(index, path, false))
		return SKIP_SECRET;
	if (entry->size > index->settings->config->undo.max_file_size &&
	    S_ISREG(entry->state.mode) && rank_of(path, entry) != RANK_GUARDED)
		return SKIP_LARGE;
	return is_hopeless(index, path, entry) ? SKIP_FULL : SKIP_NONE;
}

/* A file in a folder that was renamed is not read again. */
static int64_t content_before_move(const struct index *index, const char *path,
                                   const struct entry *entry)
{
	const struct finding *left =
		g_hash_table_lookup(index->departed, GSIZE_TO_POINTER(entry->inode));

	return left && entry->ctime && left->old.ctime == entry->ctime &&
	                       entry_same_file(&left->old, entry) &&
	                       git_is_index(left->path, left->old.git_depth) ==
	                               git_is_index(path, entry->git_depth)
	               ? left->old.state.content
	               : 0;
}

/* The slow half, for which a thread seldom needs the store. */
static struct look look_begin(struct index *index, int folder, const char *name, const char *path,
                              const struct entry *like)
{
	struct look look = { 0 };
	struct entry *entry = &look.entry;
	struct state *state = &entry->state;

	if (folder >= 0)
		*entry = entry_stat(folder, name);
	if (!state->mode)
		return errno == EACCES ? (struct look){ .entry = load(index, path) } : look;
	entry->roles = like->roles;
	entry->git_depth = like->git_depth;
	if (S_ISDIR(state->mode) || (state->skip = why_not_read(index, path, entry)) ||
	    (state->content = content_before_move(index, path, entry)) ||
	    (look.packed = pack(index, folder, name, path, entry)))
		return look;

	struct entry old = load(index, path); /* perhaps only its mode has changed */

	state->content = entry_same_file(&old, entry) ? old.state.content : 0;
	state->skip = state->content ? SKIP_NONE : SKIP_UNREADABLE;
	return look;
}

static struct entry look_finish(struct look *look)
{
	g_autoptr(Packed) packed = g_steal_pointer(&look->packed);

	if (packed && !(look->entry.state.content = content_keep(packed)))
		look->entry.state.skip = SKIP_FULL;
	return look->entry;
}

struct entry index_look_at(struct index *index, int folder, const char *name, const char *path,
                           const struct entry *like)
{
	struct look look = look_begin(index, folder, name, path, like);

	return look_finish(&look);
}

struct entry index_look(struct index *index, const char *path, const struct entry *like)
{
	auto_fd int folder = index_open_parent(index, path);

	return index_look_at(index, folder, path_name(path), path, like);
}

struct reading {
	struct index *index;
	int64_t deadline;
	int order;
	GMutex queue; /* over index->unread */
};

/* Null if none is left, or no time. */
static struct unread *next_unread(const struct index *index, int64_t deadline)
{
	GTreeNode *first = g_tree_node_first(index->unread);
	struct unread *unread = first ? g_tree_node_key(first) : NULL;

	return unread && (unread->order == URGENT || g_get_monotonic_time() <= deadline) ? unread
	                                                                                 : NULL;
}

static struct unread *take_unread(struct reading *reading)
{
	hold_lock(&reading->queue);
	struct unread *unread = next_unread(reading->index, reading->deadline);

	if (!unread || unread->order != reading->order)
		return NULL;
	g_tree_steal(reading->index->unread, unread);
	return unread;
}

static void record(struct index *index, char *path, const struct entry *new)
{
	struct finding found = { path, entry_load(index->store, path), *new };

	if (S_ISDIR(found.old.state.mode) || S_ISDIR(new->state.mode)) /* an event is on its way */
		return;
	index_record(index, &found);
	if (new->state.skip == SKIP_FULL)
		index->room_when_full = store_room(index->store, RANK_SOURCE);
	if (new->is_linked && !state_equal(found.old.state, new->state))
		g_hash_table_insert(index->linked, GSIZE_TO_POINTER(new->inode),
		                    g_memdup2(new, sizeof *new));
	/* A store through a mapping raises no event, and may leave the times as they are. */
	if (found.new.is_open && (new->size <= LARGEST_SOURCE))
		path_set_add(index->postponed, path);
}

/* False if another thread has the store, and this one need not wait. */
static bool record_all(struct index *index, GArray *looks, bool must)
{
	if (must)
		g_mutex_lock(&index->store->mutex);
	else if (!g_mutex_trylock(&index->store->mutex))
		return false;
	for (size_t i = 0; i < looks->len; i++) {
		struct look *look = &g_array_index(looks, struct look, i);
		g_autofree char *path = look->path;
		struct entry new = look_finish(look);

		record(index, path, &new);
	}
	g_mutex_unlock(&index->store->mutex);
	g_array_set_size(looks, 0);
	return true;
}

/* A commit takes as long as hundreds of files do, so a thread reads on meanwhile. By no more than
 * a batch, or a large file could take the room of many small ones. */
static void *read_files(void *data)
{
	struct index *index = ((struct reading *)data)->index;
	g_autoptr(GArray) looks = g_array_new(false, false, sizeof(struct look));
	g_autofree char *open_path = NULL;
	auto_fd int folder = -1;
	int64_t held = 0;

	for (struct unread *unread; (unread = take_unread(data)); unread_free(unread)) {
		g_autofree char *parent = path_parent(unread->path);

		if (folder < 0 || !text_equal(parent, open_path)) {
			release_fd(&folder);
			g_free(open_path);
			folder = index_open(index, open_path = g_steal_pointer(&parent));
		}

		struct look look = look_begin(index, folder, path_name(unread->path), unread->path,
		                              &unread->seen);

		look.path = g_steal_pointer(&unread->path);
		g_array_append_val(looks, look);
		held += HELD_PER_FILE + (look.packed ? packed_memory(look.packed) : 0);
		if (record_all(index, looks, held > MIN(MOST_HELD, index->store->batch_size)))
			held = 0;
	}
	record_all(index, looks, true);
	return NULL;
}

/* This thread works too, so a limit on processes can slow it but not fail it. */
static void read_together(struct index *index, int64_t deadline, int order)
{
	struct reading reading = { index, deadline, order };
	unsigned threads = order != URGENT && g_tree_nnodes(index->unread) > FILES_FOR_THREADS
	                           ? index->threads
	                           : 1;
	GSList *helpers = NULL;
	GThread *helper;

	g_mutex_init(&reading.queue);
	for (unsigned i = 1; i < threads; i++)
		if ((helper = g_thread_try_new("read", read_files, &reading, NULL)))
			helpers = g_slist_prepend(helpers, helper);
	read_files(&reading);
	for (; helpers; helpers = g_slist_delete_link(helpers, helpers))
		g_thread_join(helpers->data);
	g_mutex_clear(&reading.queue);
}

/* One rank at a time, or a later one could take the room of a file that is still being read. */
static void read_ranks(struct index *index, int64_t deadline)
{
	for (const struct unread *next; (next = next_unread(index, deadline));)
		read_together(index, deadline, next->order);
}

/* inotify names only the link that a file was changed through. Guarded files have watches of their
 * own. */
static void find_other_names(struct index *index)
{
	Database *db = index->store->db;
	g_autoptr(Rows) rows =
		query(db, "SELECT path, inode, mode, content FROM files WHERE NOT roles & ?",
	              NUMBER(ROLE_GUARDED));

	while (next_row(db, rows)) {
		const struct entry *twin = g_hash_table_lookup(
			index->linked, GSIZE_TO_POINTER(column_number(rows, 1)));

		if (twin && !state_equal(twin->state, (struct state){ column_number(rows, 2),
		                                                      column_number(rows, 3) })) {
			struct entry entry = entry_load(index->store, column_text(rows, 0));

			index_read_later(index, column_text(rows, 0), &entry, false);
		}
	}
}

/* No event tells that the disk has been cleared, or that old calls have made way. */
static void retry_left_out(struct index *index)
{
	Store *store = index->store;

	if (index->room_when_full == INT64_MAX || index->guards_only || index_has_calls(index) ||
	    store_room(store, RANK_SOURCE) < index->room_when_full + store->batch_size)
		return;

	g_autoptr(Rows) rows = query(store->db,
	                             "SELECT path FROM files INDEXED BY skipped_files "
	                             "WHERE skip > 0 AND skip = ? AND NOT roles & ?",
	                             NUMBER(SKIP_FULL), NUMBER(ROLE_GUARDED));

	index->room_when_full = INT64_MAX;
	while (next_row(store->db, rows)) {
		struct entry entry = entry_load(store, column_text(rows, 0));

		index_read_later(index, column_text(rows, 0), &entry, false);
	}
}

bool index_read(struct index *index, int64_t deadline)
{
	retry_left_out(index);
	read_ranks(index, deadline);

	bool finished = g_tree_nnodes(index->unread) == 0;

	if (finished && g_hash_table_size(index->linked) > 0) {
		find_other_names(index);
		read_ranks(index, INT64_MAX);
		g_hash_table_remove_all(index->linked);
	}
	if (!finished)
		return false;
	g_hash_table_remove_all(index->departed);
	if (!index_has_calls(index))
		index->last_look = index->this_look;
	return true;
}
