#include "toolworker/host/keeper/restore.h"

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/shared/walk/beneath.h"

#define DRAFT ".agentd-undo-draft"

/* A folder that its owner had made read-only is so again afterwards. */
struct opened_folder {
	int fd;
	mode_t closed_mode; /* 0 if it was open already */
};

static void close_folder(struct opened_folder *folder)
{
	if (folder->closed_mode)
		fchmod(folder->fd, folder->closed_mode & ALLPERMS);
	release_fd(&folder->fd);
}

#define auto_folder __attribute__((cleanup(close_folder)))

static struct opened_folder open_to_change(int top, const char *path)
{
	struct opened_folder folder = { open_parent(top, path) };
	struct stat status;

	if (folder.fd >= 0 && fstat(folder.fd, &status) == 0 &&
	    (status.st_mode & S_IRWXU) != S_IRWXU &&
	    fchmod(folder.fd, (status.st_mode & ALLPERMS) | S_IRWXU) == 0)
		folder.closed_mode = status.st_mode;
	return folder;
}

static bool make_parents(int top, const char *path)
{
	g_autofree char *parent = path_parent(path);
	auto_fd int existing = open_parent(top, path);

	if (existing >= 0 || errno != ENOENT || !*parent)
		return existing >= 0;
	if (!make_parents(top, parent))
		return false;

	auto_folder struct opened_folder folder = open_to_change(top, parent);

	return mkdirat(folder.fd, path_name(parent), ACCESSPERMS) == 0;
}

static bool remove_entry(int folder, const char *name)
{
	return unlinkat(folder, name, 0) == 0 || errno == ENOENT ||
	       (errno == EISDIR && unlinkat(folder, name, AT_REMOVEDIR) == 0);
}

static bool put_folder(int folder, const char *name, mode_t mode)
{
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
		if (!remove_entry(folder, name) || mkdirat(folder, name, mode) < 0 ||
		    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return false;
	return (status.st_mode & ~(S_IFMT | S_ISUID | S_ISGID)) == mode ||
	       fchmodat(folder, name, mode, AT_SYMLINK_NOFOLLOW) == 0;
}

/* What already has the name is someone's, and must neither be lost nor stand in the way. */
static char *free_draft_name(int folder)
{
	struct stat status;

	if (fstatat(folder, DRAFT, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return g_strdup(DRAFT);
	return g_strdup_printf(DRAFT "-%08x", g_random_int());
}

static bool write_draft(int folder, const char *draft, mode_t mode, const GString *bytes)
{
	if (S_ISLNK(mode))
		return symlinkat(bytes->str, folder, draft) == 0;

	auto_fd int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0 && write_all(fd, bytes->str, bytes->len) && fchmod(fd, mode & ALLPERMS) == 0;
}

static bool put_file(int folder, const char *name, mode_t mode, const GString *bytes)
{
	g_autofree char *draft = free_draft_name(folder);

	if (write_draft(folder, draft, mode, bytes) &&
	    (renameat(folder, draft, folder, name) == 0 ||
	     (errno == EISDIR && remove_entry(folder, name) &&
	      renameat(folder, draft, folder, name) == 0)))
		return true;

	int cause = errno;

	unlinkat(folder, draft, 0);
	errno = cause;
	return false;
}

static bool explain(GError **error)
{
	if (errno == ENOTEMPTY)
		return failure(error, "it holds files that undo must leave");
	if (errno == ELOOP || errno == ENOTDIR)
		return failure(error, "a folder above it is now a file or a link");
	return failure(error, "%s", g_strerror(errno));
}

bool restore_path(Store *store, int top, const char *path, struct state state, GError **error)
{
	if (state.mode && !make_parents(top, path))
		return explain(error);

	auto_folder struct opened_folder folder = open_to_change(top, path);
	g_autoptr(GString) bytes = store_content(store, state.content);
	const char *name = path_name(path);

	if (folder.fd < 0)
		return (!state.mode && errno != EACCES) || explain(error);
	return (!state.mode           ? remove_entry(folder.fd, name)
	        : S_ISDIR(state.mode) ? put_folder(folder.fd, name, state.mode & ALLPERMS)
	                              : put_file(folder.fd, name, state.mode, bytes)) ||
	       explain(error);
}

void restore_clear_up(int top, const char *path)
{
	auto_fd int folder = open_parent(top, path);

	unlinkat(folder, DRAFT, 0);
}
