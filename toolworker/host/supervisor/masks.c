#include "toolworker/host/supervisor/masks.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/host/supervisor/mounts.h"
#include "toolworker/host/supervisor/survey.h"

/* Unreadable rather than empty: git would commit an empty one. */
#define FILE_MASK "/.masks/file"
#define FOLDER_MASK "/.masks/folder"

static bool is_bare(int folder, const char *path)
{
	struct statx status;

	return statx(folder, path, AT_NO_AUTOMOUNT, 0, &status) == 0 &&
	       !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool mount_on(int place, int source)
{
	auto_fd int tree = source < 0 ? -1 : copy_tree(source, MOUNT_ATTR_RDONLY);

	return tree >= 0 && attach_tree(tree, place);
}

static bool mask(int place)
{
	struct stat status;

	if (fstat(place, &status) < 0)
		return false;

	auto_fd int source =
		open_place(AT_FDCWD, S_ISDIR(status.st_mode) ? FOLDER_MASK : FILE_MASK);

	return mount_on(place, source);
}

/* A renamed folder would carry a secret out of the next jail's sight. A folder cannot be renamed
 * while anything is mounted on it, in any view; and mounting in the view that commands use would
 * stop files from being renamed into and out of it. */
static bool pin_parents(const struct jail *jail, const char *path)
{
	const char *workspace = jail->plan->workspace;

	if (!path_is_within(path, workspace) || !path[strlen(workspace)])
		return true;

	g_autofree char *parent = g_path_get_dirname(path + strlen(workspace) + 1);

	for (char *end = parent + strlen(parent); end && strcmp(parent, ".") != 0;
	     end = strrchr(parent, '/')) {
		*end = '\0';

		auto_fd int place = open_place(jail->underside, parent);

		if (place < 0 || (is_bare(jail->underside, parent) && !mount_on(place, place)))
			return false;
	}
	return true;
}

/* A cover that is `standing` may still have been moved, by the host, into a new folder. */
static bool apply(const struct jail *jail, const struct cover *cover, bool standing, GError **error)
{
	/* For a link, it is the target that needs the cover. */
	g_autofree char *path = realpath(cover->path, NULL);
	auto_fd int place = path ? open_place(AT_FDCWD, path) : -1;

	if (place >= 0 && (standing || (cover->hides ? mask(place) : mount_on(place, place))) &&
	    pin_parents(jail, path))
		return true;
	return errno == ENOENT || errno == ENOTDIR ||
	       failure_errno(error, "cannot protect %s", cover->path);
}

bool covers_restore(struct jail *jail, GError **error)
{
	for (size_t i = 0; i < jail->covers->len; i++) {
		const struct cover *cover = &g_array_index(jail->covers, struct cover, i);

		if (!apply(jail, cover, !is_bare(AT_FDCWD, cover->path), error))
			return false;
	}
	return true;
}

bool covers_place(struct jail *jail, GError **error)
{
	if (!survey(jail, error))
		return false;
	if (jail->covers->len == 0)
		return true;
	jail->underside = open_place(AT_FDCWD, jail->plan->workspace);

	auto_fd int top = copy_tree(jail->underside, 0);

	if (top < 0 || !attach_tree(top, jail->underside) || mkdir("/.masks", 0) < 0 ||
	    mkdir(FOLDER_MASK, 0) < 0 || mknod(FILE_MASK, S_IFREG, 0) < 0)
		return failure_errno(error, "mount");
	for (size_t i = 0; i < jail->covers->len; i++)
		if (!apply(jail, &g_array_index(jail->covers, struct cover, i), false, error))
			return false;
	return true;
}

static bool needs_attention(struct cover *cover)
{
	g_autofree char *parent = g_path_get_dirname(cover->path);
	struct timespec before = cover->folder_changed;
	struct stat folder;

	if (stat(parent, &folder) == 0)
		cover->folder_changed = folder.st_ctim;
	return is_bare(AT_FDCWD, cover->path) || before.tv_sec != cover->folder_changed.tv_sec ||
	       before.tv_nsec != cover->folder_changed.tv_nsec;
}

bool covers_ensure(const struct jail *jail, GError **error)
{
	bool needed = false;
	char answer;

	for (size_t i = 0; i < jail->covers->len; i++)
		needed |= needs_attention(&g_array_index(jail->covers, struct cover, i));
	/* The warden ends the jail rather than say no. */
	return !needed ||
	       (write_all(jail->warden, "?", 1) && read(jail->warden, &answer, 1) == 1) ||
	       failure(error, "cannot protect the workspace's secrets");
}
