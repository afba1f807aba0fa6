#include "toolworker/host/keeper/watch.h"

#include <linux/magic.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "common/scope.h"
#include "common/socket.h"

/* Stores through mmap show only as IN_CLOSE_WRITE. */
static const uint32_t EVENTS =
	IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB;

struct Watch {
	int fd;
	GHashTable *paths; /* the path of each watch */
	bool overflowed, exhausted, remote;
};

bool is_remote(int folder)
{
	static const uint32_t kinds[] = { NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
		                          CEPH_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC };
	struct statfs status = { 0 };

	fstatfs(folder, &status);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if ((uint32_t)status.f_type == kinds[i])
			return true;
	return false;
}

Watch *watch_new(bool remote)
{
	Watch *watch = g_new(Watch, 1);

	*watch = (Watch){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		          g_hash_table_new_full(NULL, NULL, NULL, g_free), .overflowed = true,
		          .remote = remote };
	return watch;
}

/* Whoever closes an inotify instance waits some 8 ms while the kernel frees its watches. Sent to a
 * socket that is then held only by its own queue, it is closed by the kernel's collector instead.
 */
void watch_abandon(Watch *watch)
{
	int pair[2];

	if (watch->fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return;
	socket_send_fd(pair[0], 0, watch->fd);
	socket_send_fd(pair[0], 0, pair[1]);
	release_fd(&watch->fd);
	close(pair[1]);
	close(pair[0]);
}

int watch_fd(const Watch *watch)
{
	return watch->fd;
}

/* inotify takes only paths, and no link can bend a single name. What has moved keeps its watch,
 * which is renamed here. */
static bool add(Watch *watch, int folder, const char *name, uint32_t flags, const char *path)
{
	if (fchdir(folder) < 0)
		return false;

	int number = inotify_add_watch(watch->fd, name, EVENTS | flags);

	if (number < 0) /* a file that is gone or unreadable is no reason to scan everything */
		watch->exhausted |= errno != ENOENT && errno != EACCES;
	else
		g_hash_table_insert(watch->paths, GINT_TO_POINTER(number), g_strdup(path));
	return true;
}

bool watch_folder(Watch *watch, int fd, const char *path)
{
	return add(watch, fd, ".", IN_EXCL_UNLINK, path);
}

void watch_file(Watch *watch, int folder, const char *name, const char *path)
{
	add(watch, folder, name, IN_DONT_FOLLOW, path);
}

static void note(Watch *watch, const struct inotify_event *event, GTree *paths)
{
	const char *path = g_hash_table_lookup(watch->paths, GINT_TO_POINTER(event->wd));

	if (event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT))
		watch->overflowed = true;
	else if (event->mask & IN_IGNORED)
		g_hash_table_remove(watch->paths, GINT_TO_POINTER(event->wd));
	else if (path && event->len > 0)
		g_tree_insert(paths, g_strconcat(path, *path ? "/" : "", event->name, NULL), NULL);
	else if (path && !(event->mask & IN_ISDIR))
		g_tree_insert(paths, g_strdup(path), NULL);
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

	bool complete = !watch->overflowed && !watch_why_blind(watch);

	watch->overflowed = watch->exhausted =
		false; /* the scan will try again to watch each folder */
	return complete;
}

const char *watch_why_blind(const Watch *watch)
{
	return watch->remote      ? "the workspace is on a network or FUSE file system"
	       : watch->fd < 0    ? "fs.inotify.max_user_instances has been reached"
	       : watch->exhausted ? "fs.inotify.max_user_watches has been reached"
	                          : NULL;
}
