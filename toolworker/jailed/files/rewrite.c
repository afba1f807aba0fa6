#include "toolworker/jailed/files/rewrite.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/xattr.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	LOCK_TRIES = 5000,
	LOCK_PAUSE_US = 1000,
	XATTR_ROOM = 4096
};

bool lock_briefly(int fd)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return true; /* a file system without locks is still written to */
		g_usleep(LOCK_PAUSE_US);
	}
	return false;
}

bool rewrite_begin(struct file *file, const struct workspace *workspace, const char *name,
                   bool may_create, GError **error)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (!file_open(file, workspace, name, O_RDWR | (may_create ? O_CREAT : 0), error))
			return false;
		if (file->fd < 0)
			return true;
		if (!lock_briefly(file->fd))
			break;
		/* Whoever held the lock may have put a new file in its place. */
		if (fstat(file->fd, &file->status) == 0 && file->status.st_nlink > 0)
			return true;
		file_close(file);
		file->path = NULL;
	}
	return failure(error, "%s is locked by another process; try again", name);
}

/* A rename would part it from its other names. */
static bool write_in_place(struct file *file, const char *bytes, size_t length)
{
	if (length > 0 && fallocate(file->fd, FALLOC_FL_KEEP_SIZE, 0, length) < 0 &&
	    errno != EOPNOTSUPP)
		return false;
	return lseek(file->fd, 0, SEEK_SET) == 0 && write_all(file->fd, bytes, length) &&
	       ftruncate(file->fd, length) == 0 && fdatasync(file->fd) == 0 &&
	       fstat(file->fd, &file->status) == 0;
}

static bool open_parent(const struct workspace *workspace, const char *path, int *fd,
                        GError **error)
{
	g_autofree char *parent = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(parent);
	auto_fd int above = -1;

	if (workspace_open(workspace, parent, O_PATH | O_DIRECTORY, fd, NULL))
		return true;
	if (!text_equal(parent, ".") && !open_parent(workspace, parent, &above, error))
		return false;
	if (above >= 0 && mkdirat(above, name, 0777) < 0 && errno != EEXIST)
		return failure_errno(error, "cannot make the folder %s", parent);
	return workspace_open(workspace, parent, O_PATH | O_DIRECTORY, fd, error);
}

/* The group and the attributes are kept where this user may set them. */
static bool take_after(int fd, const struct file *old)
{
	char names[XATTR_ROOM], value[XATTR_ROOM];
	ssize_t length = flistxattr(old->fd, names, sizeof names);

	(void)!fchown(fd, -1, old->status.st_gid);
	for (const char *name = names; name < names + MAX(length, 0); name += strlen(name) + 1) {
		ssize_t size = fgetxattr(old->fd, name, value, sizeof value);

		if (size >= 0)
			fsetxattr(fd, name, value, size, 0);
	}
	return fchmod(fd, old->status.st_mode & ACCESSPERMS) == 0;
}

/* The draft has no name until it is whole, so a crash leaves nothing behind. */
static bool write_draft(struct file *file, int folder, const char *draft, const char *bytes,
                        size_t length)
{
	mode_t mode = file->fd >= 0 ? 0600 : 0666;
	auto_fd int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	g_autofree char *nameless = fd >= 0 ? g_strdup_printf("/proc/self/fd/%d", fd) : NULL;

	if (fd < 0 && errno == EOPNOTSUPP) /* NFS, and most of FUSE */
		fd = openat(folder, draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	return fd >= 0 && write_all(fd, bytes, length) && (file->fd < 0 || take_after(fd, file)) &&
	       fdatasync(fd) == 0 && fstat(fd, &file->status) == 0 &&
	       (!nameless || linkat(AT_FDCWD, nameless, folder, draft, AT_SYMLINK_FOLLOW) == 0);
}

/* Other jails write here too, and may share our clock, our PID and our random generator's state. */
static char *draft_name(void)
{
	uint64_t random = 0;

	(void)!getrandom(&random, sizeof random, 0);
	return g_strdup_printf(".draft-%" PRIx64, random);
}

bool rewrite_commit(struct file *file, const char *bytes, size_t length, GError **error)
{
	if (file->fd >= 0 && file->status.st_nlink > 1)
		return write_in_place(file, bytes, length) ||
		       failure_errno(error, "cannot write %s", file->name);

	g_autofree char *name = g_path_get_basename(file->path);
	g_autofree char *draft = draft_name();
	auto_fd int folder = -1;

	if (!open_parent(file->place, file->path, &folder, error))
		return false;
	if (write_draft(file, folder, draft, bytes, length) &&
	    renameat(folder, draft, folder, name) == 0)
		return true;
	failure_errno(error, "cannot write %s", file->name);
	unlinkat(folder, draft, 0);
	return false;
}
