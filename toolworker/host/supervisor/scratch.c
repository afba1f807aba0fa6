/* The folders that last only as long as the jail. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"

/* Without a mount namespace they must be real folders on the host. */
bool make_scratch(struct build *build, GError **error)
{
	g_autofree char *made = g_dir_make_tmp("agentd-jail-XXXXXX", error);

	if (!made)
		return false;
	build->scratch = path_resolve(made);
	build->tmp = g_build_filename(build->scratch, "tmp", NULL);
	build->home = g_build_filename(build->scratch, "home", NULL);
	for (const char *const *path = WORDS(build->tmp, build->home, build->scratch); *path;
	     path++)
		if (g_mkdir_with_parents(*path, 0700) < 0 ||
		    chown(*path, build->uid, build->gid) < 0)
			return failure_errno(error, "%s", *path);
	return true;
}

bool furnish_home(struct build *build, GError **error)
{
	g_autofree char *path = g_build_filename(build->home, ".gitconfig", NULL);
	char **environment = g_strdupv(build->plan->environment);

	environment = g_environ_setenv(environment, "HOME", build->home, false);
	build->environment = g_environ_setenv(environment, "TMPDIR", build->tmp, false);
	/* jail.read may have put the user's own there. */
	return plan_exposure_of(build->plan, path) ||
	       g_file_set_contents_full(path, build->plan->git_identity, -1,
	                                G_FILE_SET_CONTENTS_NONE, 0644, error);
}

/* Nothing in the jail is alive by now, so nothing can swap a folder for a link. */
static void remove_tree(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
		return;
	(void)!fchmodat(parent, name, 0700, 0);

	g_autoptr(DIR) folder =
		fdopendir(openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			remove_tree(dirfd(folder), entry->d_name);
	unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_scratch(const struct build *build)
{
	if (build->scratch)
		remove_tree(AT_FDCWD, build->scratch);
}
