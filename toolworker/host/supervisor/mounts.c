#include "toolworker/host/supervisor/mounts.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "common/scope.h"

int open_place(int folder, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };

	return syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int copy_tree(int place, unsigned attributes)
{
	/* Private, or what is mounted on the copy would appear on the host. */
	struct mount_attr added = { .attr_set = attributes, .propagation = MS_PRIVATE };
	unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
	auto_fd int tree = open_tree(place, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (tree < 0 || mount_setattr(tree, "", whole, &added, sizeof added) < 0)
		return -1;
	return g_steal_fd(&tree);
}

bool attach_tree(int tree, int place)
{
	return move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
	       0;
}

int new_tree(const char *type, const char *const *options)
{
	auto_fd int context = fsopen(type, FSOPEN_CLOEXEC);

	for (; context >= 0 && *options; options += 2)
		if (fsconfig(context, *options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
		             options[0], *options[1] ? options[1] : NULL, 0) < 0)
			return -1;
	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}
