#include "toolworker/shared/home.h"

#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

#define FORMAT_VERSION "1"

char *home_state_folder(const char *state_dir, const char *workspace)
{
	g_autofree char *key = workspace_key(workspace);

	return g_build_filename(state_dir, "homes", FORMAT_VERSION, key, NULL);
}

char *home_named_folder(const char *state_dir, const char *name, uid_t owner)
{
	return g_strdup_printf("%s/homes/" FORMAT_VERSION "/named/%s.%u", state_dir, name, owner);
}

bool home_make_folder(const Plan *plan, const char *path, GError **error)
{
	return make_private_folder(path, error) &&
	       (geteuid() != 0 || lchown(path, plan->owner, plan->group) == 0 ||
	        failure_errno(error, "cannot give %s to the workspace's owner", path));
}

bool home_open(const Plan *plan, uid_t user, char **folder, int *lock, GError **error)
{
	*folder = g_strdup_printf("%s/%u", plan->named_homes ?: plan->state, user);

	g_autofree char *path = g_build_filename(*folder, "lock", NULL);

	return home_make_folder(plan, *folder, error) &&
	       ((*lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) >= 0 ||
	        failure_errno(error, "%s", path));
}

bool home_lock(int lock, short type, off_t byte)
{
	return fcntl(lock, F_OFD_SETLK,
	             &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 }) == 0;
}

bool remove_tree(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
		return faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
	(void)!fchmodat(parent, name, 0700, 0);

	g_autoptr(DIR) folder =
		fdopendir(openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			remove_tree(dirfd(folder), entry->d_name);
	return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}
