#include "toolworker/keeper/watch.h"

#include <stdalign.h>
#include <sys/inotify.h>

#include "common/scope.h"

/* Stores through mmap show only as IN_CLOSE_WRITE. */
static const uint32_t EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE |
                               IN_ATTRIB | IN_ONLYDIR | IN_EXCL_UNLINK;

struct Watch {
	int fd;
	GHashTable *folders; /* the path of each watch */
	bool incomplete;
};

Watch *watch_new(void)
{
	Watch *watch = g_new(Watch, 1);

	*watch = (Watch){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		          g_hash_table_new_full(NULL, NULL, NULL, g_free), .incomplete = true };
	return watch;
}

int watch_fd(const Watch *watch)
{
	return watch->fd;
}

/* inotify takes only paths, and "." is the one that no link can bend. A folder that has moved keeps
 * its watch, which is renamed here. */
bool watch_folder(Watch *watch, int fd, const char *path)
{
	if (fchdir(fd) < 0)
		return false;

	int number = inotify_add_watch(watch->fd, ".", EVENTS);

	if (number < 0)
		watch->incomplete = true;
	else
		g_hash_table_insert(watch->folders, GINT_TO_POINTER(number), g_strdup(path));
	return true;
}

static void note(Watch *watch, const struct inotify_event *event, GTree *paths)
{
	const char *folder = g_hash_table_lookup(watch->folders, GINT_TO_POINTER(event->wd));

	if (event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT))
		watch->incomplete = true;
	else if (event->mask & IN_IGNORED)
		g_hash_table_remove(watch->folders, GINT_TO_POINTER(event->wd));
	else if (folder && event->len > 0)
		g_tree_insert(paths, g_strconcat(folder, *folder ? "/" : "", event->name, NULL),
		              NULL);
}

bool watch_collect(Watch *watch, GTree *paths)
{
	alignas(struct inotify_event) char batch[64 << 10];
	const struct inotify_event *event;

	/* A batch that is not nearly full was the last; a busy job could supply more for ever. */
	for (ssize_t length = sizeof batch; length > (ssize_t)sizeof batch / 2;) {
		length = read(watch->fd, batch, sizeof batch);
		length = MAX(length, 0);
		for (char *next = batch; next < batch + length; next += sizeof *event + event->len)
			note(watch, event = (void *)next, paths);
	}

	bool complete = !watch->incomplete;

	watch->incomplete = false; /* the scan will try again to watch each folder */
	return complete;
}
