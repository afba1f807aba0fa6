/* Folders of the workspace that are bound onto themselves, so that they can be switched to
 * read-only and back. jailed/worker/freeze.h says why. */
#include "toolworker/host/supervisor/freeze.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/mounts.h"

static int trees[MOST_FROZEN];
static size_t count;

/* Never one that is masked or read-only, which thawing would open. */
static bool bind_folder(const struct build *build, const char *name)
{
	if (count == MOST_FROZEN || strchr(name, '/') || g_strv_contains(WORDS(".", ".."), name))
		return false;

	g_autofree char *path = g_build_filename(build->plan->workspace, name, NULL);
	auto_fd int place = open_place(AT_FDCWD, path);
	struct statfs mounted;

	if (place < 0 || !path_lacks_mount(place, ".") || fstatfs(place, &mounted) < 0 ||
	    mounted.f_flags & MS_RDONLY)
		return false;

	auto_fd int tree = copy_tree(place, 0);

	if (tree < 0 || !attach_tree(tree, place))
		return false;
	trees[count++] = g_steal_fd(&tree);
	return true;
}

/* The kernel refuses to freeze one that has a file open for writing. */
static bool set_all(struct mount_attr change)
{
	bool done = true;

	for (size_t i = 0; i < count; i++)
		done &= mount_setattr(trees[i], "", AT_EMPTY_PATH, &change, sizeof change) == 0;
	return done;
}

/* By descriptor, since the host may have renamed them. */
static bool unbind_all(void)
{
	while (count > 0) {
		auto_fd int tree = trees[--count];

		if (fchdir(tree) == 0)
			umount2(".", MNT_DETACH);
	}
	return chdir("/") == 0;
}

bool take_freeze_request(const struct build *build, const char *request)
{
	switch (*request) {
	case FREEZE_BIND:
		return bind_folder(build, request + 1);
	case FREEZE_ON:
		return set_all((struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY });
	case FREEZE_OFF:
		return set_all((struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY });
	default:
		return *request == FREEZE_UNBIND && unbind_all();
	}
}
