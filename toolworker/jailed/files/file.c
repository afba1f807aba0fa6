#include "toolworker/jailed/files/file.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"

/* Not ctime, which `chmod +x` moves. */
struct stamp {
	ino_t inode;
	off_t size;
	struct timespec modified;
};

/* Path -> stamp. There is one worker for each connection. */
static GHashTable *seen;

void file_close(struct file *file)
{
	g_free(file->path);
	release_fd(&file->fd);
}

static bool refuse_irregular(const char *name, mode_t mode, GError **error)
{
	if (S_ISDIR(mode))
		return failure(error, "%s is a folder; list it with glob", name);
	return failure(error, "%s is a %s, not a regular file", name,
	               S_ISFIFO(mode)   ? "FIFO"
	               : S_ISSOCK(mode) ? "socket"
	                                : "device");
}

bool file_open(struct file *file, const struct workspace *workspace, const char *name, int flags,
               GError **error)
{
	g_autoptr(GError) problem = NULL;

	file->name = name;
	file->place = workspace = workspace_for(workspace, name, (flags & O_ACCMODE) != O_RDONLY);
	if (!(file->path = workspace_resolve(workspace, name, error)))
		return false;
	/* Looked at first, since merely opening a FIFO disturbs whoever is at its other end. */
	if (fstatat(workspace->fd, file->path, &file->status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !S_ISREG(file->status.st_mode))
		return refuse_irregular(name, file->status.st_mode, error);
	if (!workspace_open(workspace, file->path, flags & ~O_CREAT, &file->fd, &problem))
		return (flags & O_CREAT && problem->code == ENOENT) ||
		       failure(error, "%s", problem->message);
	if (fstat(file->fd, &file->status) < 0)
		return failure_errno(error, "cannot examine %s", name);
	return S_ISREG(file->status.st_mode) || refuse_irregular(name, file->status.st_mode, error);
}

char *file_absolute_path(const struct file *file)
{
	return g_strconcat(file->place->path, "/", file->path, NULL);
}

GString *file_read_whole(const struct file *file, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	size_t first_read = MAX(file->status.st_size + 1, 4096);
	ssize_t got = 1;

	while (first_read <= LARGEST_WHOLE_FILE + 1 && bytes->len <= LARGEST_WHOLE_FILE && got > 0)
		got = read_some(file->fd, bytes, bytes->len ? 4096 : first_read);
	if (got == 0)
		return g_steal_pointer(&bytes);
	if (got < 0)
		failure_errno(error, "cannot read %s", file->name);
	else
		failure(error, "%s is over %d MiB; work on it with bash", file->name,
		        LARGEST_WHOLE_FILE >> 20);
	return NULL;
}

static struct stamp stamp_of(const struct file *file)
{
	return (struct stamp){ file->status.st_ino, file->status.st_size, file->status.st_mtim };
}

void file_remember(const struct file *file)
{
	struct stamp stamp = stamp_of(file);

	if (!seen)
		seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_hash_table_insert(seen, file_absolute_path(file), g_memdup2(&stamp, sizeof stamp));
}

bool file_changed_since_seen(const struct file *file)
{
	g_autofree char *path = file_absolute_path(file);
	const struct stamp *then = seen ? g_hash_table_lookup(seen, path) : NULL;
	struct stamp now = stamp_of(file);

	return then && file->fd >= 0 &&
	       (then->inode != now.inode || then->size != now.size ||
	        then->modified.tv_sec != now.modified.tv_sec ||
	        then->modified.tv_nsec != now.modified.tv_nsec);
}
