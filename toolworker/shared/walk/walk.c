/* Folders wait on a stack by path, and each is opened afresh from the top. So a walk holds a few
 * descriptors however deep the tree is, and a folder that is moved away cannot lead it outside. */
#include "toolworker/shared/walk/walk.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/shared/walk/beneath.h"

enum {
	BATCH_SIZE = 32 << 10
};

typedef struct {
	char *path;
	int fd;         /* -1 until a thread takes it up */
	Ignore *ignore; /* until then, its parent's rules */
} Folder;

/* Part of a folder's listing, as the kernel writes it. */
struct batch {
	alignas(struct dirent64) char bytes[BATCH_SIZE];
	size_t length;
	bool is_last;
};

struct walker {
	const struct walk *walk;
	atomic_bool stopped;
	atomic_uint threads;

	GMutex lock; /* over the rest */
	GCond changed;
	GQueue waiting;
	unsigned busy; /* threads that may yet add a folder */
};

static Folder *folder_new(const char *path, int fd, Ignore *ignore)
{
	Folder *folder = g_atomic_rc_box_new(Folder);

	*folder = (Folder){ g_strdup(path), fd, ignore };
	return folder;
}

static void folder_clear(void *data)
{
	Folder *folder = data;

	g_free(folder->path);
	release_fd(&folder->fd);
	ignore_unref(folder->ignore);
}

static void push(struct walker *walker, Folder *folder)
{
	hold_lock(&walker->lock);

	g_queue_push_head(&walker->waiting, folder);
	g_cond_signal(&walker->changed);
}

/* Null once no folder is left and none can come. */
static Folder *take(struct walker *walker)
{
	hold_lock(&walker->lock);

	while (walker->waiting.length == 0 && walker->busy > 0)
		g_cond_wait(&walker->changed, &walker->lock);
	if (walker->waiting.length > 0)
		walker->busy++;
	return g_queue_pop_head(&walker->waiting);
}

static void finish(struct walker *walker, Folder *folder)
{
	g_atomic_rc_box_release_full(folder, folder_clear);

	hold_lock(&walker->lock);

	if (--walker->busy == 0)
		g_cond_broadcast(&walker->changed);
}

/* What has been deleted meanwhile is not missed. */
static bool unreadable(const struct walk *walk, const char *path)
{
	if (walk->unreadable && errno != ENOENT)
		walk->unreadable(*path ? path : ".", errno, walk->data);
	return false;
}

/* Some file systems leave the type out of a listing. */
static bool learn_type(const struct walk *walk, struct walk_entry *entry)
{
	struct stat status;

	if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return unreadable(walk, entry->path);
	entry->type = IFTODT(status.st_mode);
	return true;
}

static void visit(struct walker *walker, const Folder *folder, struct walk_entry *entry)
{
	const struct walk *walk = walker->walk;

	if (entry->type == DT_UNKNOWN && !learn_type(walk, entry))
		return;
	entry->is_git = strcmp(entry->name, ".git") == 0;

	enum walk_action action = walk->visit(entry, walk->data);

	if (action == WALK_STOP)
		walker->stopped = true;
	if (entry->type != DT_DIR)
		return;
	if (action == WALK_ENTER || (action == WALK_ON && !entry->is_git && !walk_ignored(entry)))
		push(walker, folder_new(entry->path, -1, ignore_ref(folder->ignore)));
}

static void visit_batch(struct walker *walker, const Folder *folder, const struct batch *batch,
                        unsigned thread)
{
	g_autoptr(GString) path = g_string_new(folder->path);
	size_t prefix = path->len > 0 ? g_string_append_c(path, '/')->len : 0;

	for (size_t at = 0; at < batch->length && !walker->stopped;) {
		const struct dirent64 *listed = (const void *)(batch->bytes + at);
		struct walk_entry entry = {
			.folder = folder->fd,
			.name = listed->d_name,
			.path = g_string_append(g_string_truncate(path, prefix), listed->d_name)
			                ->str,
			.type = listed->d_type,
			.rules = folder->ignore,
			.thread = thread,
		};

		if (strcmp(entry.name, ".") != 0 && strcmp(entry.name, "..") != 0)
			visit(walker, folder, &entry);
		at += listed->d_reclen;
	}
}

static void read_batch(const struct walk *walk, const Folder *folder, struct batch *batch)
{
	batch->length = 0;
	do {
		ssize_t count = getdents64(folder->fd, batch->bytes + batch->length,
		                           BATCH_SIZE - batch->length);

		if (count < 0)
			unreadable(walk, folder->path);
		batch->length += MAX(count, 0);
		batch->is_last = count <= 0;
	} while (!batch->is_last && batch->length < BATCH_SIZE / 2);
}

/* Few folders hold .git or .gitignore, and a whole listing saves asking the kernel for each. */
static void learn_rules(Folder *folder, const struct batch *first)
{
	g_autoptr(Ignore) parent = folder->ignore;

	if (first->is_last && !memmem(first->bytes, first->length, ".git", strlen(".git")))
		folder->ignore = ignore_inherit(parent, folder->path);
	else
		folder->ignore = ignore_enter(parent, folder->fd, folder->path);
}

static void list_folder(struct walker *walker, Folder *folder, unsigned thread)
{
	const struct walk *walk = walker->walk;
	bool is_new = folder->fd < 0;
	struct batch batch;

	if (is_new && (folder->fd = open_below(walk->top, folder->path, O_DIRECTORY)) < 0) {
		unreadable(walk, folder->path);
		return;
	}
	do {
		read_batch(walk, folder, &batch);
		if (is_new)
			learn_rules(folder, &batch);
		is_new = false;
		/* Offer the rest to others: the kernel hands out each batch once. */
		if (walk->threads > 1 && !batch.is_last)
			push(walker, g_atomic_rc_box_acquire(folder));
		visit_batch(walker, folder, &batch, thread);
	} while (!batch.is_last && !walker->stopped);
}

static void *work(void *data)
{
	struct walker *walker = data;
	unsigned thread = walker->threads++;

	for (Folder *folder; (folder = take(walker)); finish(walker, folder))
		if (!walker->stopped)
			list_folder(walker, folder, thread);
	return NULL;
}

/* The caller works too, so a limit on processes can slow a walk but not fail it. */
static void work_together(struct walker *walker)
{
	GSList *helpers = NULL;
	GThread *helper;

	for (unsigned i = 1; i < walker->walk->threads; i++)
		if ((helper = g_thread_try_new("walk", work, walker, NULL)))
			helpers = g_slist_prepend(helpers, helper);
	work(walker);
	for (; helpers; helpers = g_slist_delete_link(helpers, helpers))
		g_thread_join(helpers->data);
}

bool walk_tree(const struct walk *walk, GError **error)
{
	const char *start = !walk->start || text_equal(walk->start, ".") ? "" : walk->start;
	int fd = open_below(walk->top, start, O_DIRECTORY);
	struct walker walker = { .walk = walk };

	if (fd < 0)
		return failure_errno(error, "cannot open the folder %s", *start ? start : ".");
	g_mutex_init(&walker.lock);
	g_cond_init(&walker.changed);
	push(&walker, folder_new(start, fd, ignore_load(walk->top, start)));
	work_together(&walker);
	g_cond_clear(&walker.changed);
	g_mutex_clear(&walker.lock);
	return true;
}
