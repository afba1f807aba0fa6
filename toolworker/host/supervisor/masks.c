/* Mounts over single paths. One is lost when the host replaces the file beneath it, so they need
 * looking after. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/host/supervisor/mounts.h"

/* Unreadable rather than empty: git would commit an empty one. */
#define FILE_MASK "/.masks/file"
#define FOLDER_MASK "/.masks/folder"

static bool mount_on(int place, int source)
{
	auto_fd int tree = source < 0 ? -1 : copy_tree(source, MOUNT_ATTR_RDONLY);

	return tree >= 0 && attach_tree(tree, place);
}

static bool hide(int place)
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
static bool pin_parents(const struct build *build, const char *path)
{
	const char *workspace = build->plan->workspace;

	if (!path_is_within(path, workspace) || !path[strlen(workspace)])
		return true;

	g_autofree char *parent = g_path_get_dirname(path + strlen(workspace) + 1);

	for (char *end = parent + strlen(parent); end && strcmp(parent, ".") != 0;
	     end = strrchr(parent, '/')) {
		*end = '\0';

		auto_fd int place = open_place(build->underside, parent);

		if (place < 0 ||
		    (path_lacks_mount(build->underside, parent) && !mount_on(place, place)))
			return false;
	}
	return true;
}

/* A mask that is `standing` may still have been moved, by the host, into a new folder. */
static bool apply(const struct build *build, const struct mask *mask, bool standing, GError **error)
{
	/* For a link, it is the target that needs the mask. */
	g_autofree char *path = realpath(mask->path, NULL);
	auto_fd int place = path ? open_place(AT_FDCWD, path) : -1;

	if (place >= 0 && (standing || (mask->hides ? hide(place) : mount_on(place, place))) &&
	    pin_parents(build, path))
		return true;
	return errno == ENOENT || errno == ENOTDIR ||
	       failure_errno(error, "cannot protect %s", mask->path);
}

bool restore_masks(struct build *build, GError **error)
{
	for (size_t i = 0; i < build->masks->len; i++) {
		const struct mask *mask = &g_array_index(build->masks, struct mask, i);

		if (!apply(build, mask, !path_lacks_mount(AT_FDCWD, mask->path), error))
			return false;
	}
	return true;
}

static bool add(struct build *build, const char *folder, const char *name, bool hides,
                GError **error)
{
	struct mask mask = { g_build_filename(folder, name, NULL), hides };

	g_array_append_val(build->masks, mask);
	return apply(build, &mask, false, error);
}

bool take_mask_request(struct build *build, const char *request, GError **error)
{
	if (*request == MASK_RESTORE)
		return restore_masks(build, error);
	if (build->masks->len >= MOST_MASKS || build->underside < 0)
		return failure(error, "the worker asked for too many masks");
	return add(build, request + 1, NULL, *request == MASK_HIDE, error);
}

/* Those in the workspace are for the worker to find, since that means reading what is there. */
bool place_masks(struct build *build, GError **error)
{
	const Plan *plan = build->plan;

	build->underside = open_place(AT_FDCWD, plan->workspace);

	auto_fd int top = copy_tree(build->underside, 0);

	if (top < 0 || !attach_tree(top, build->underside) || mkdir("/.masks", 0) < 0 ||
	    mkdir(FOLDER_MASK, 0) < 0 || mknod(FILE_MASK, S_IFREG, 0) < 0)
		return failure_errno(error, "mount");
	for (size_t i = 0; i < plan->credentials->len; i++)
		if (!add(build, plan->credentials->pdata[i], NULL, true, error))
			return false;
	/* Nothing watches a repository outside the workspace, so its settings are closed too. */
	for (const char *const *name = WORDS("hooks", "config"); plan->repository && *name; name++)
		if (!add(build, plan->repository, *name, false, error))
			return false;
	return true;
}
