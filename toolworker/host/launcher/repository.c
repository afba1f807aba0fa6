#include "toolworker/host/launcher/repository.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/launcher/exposing.h"
#include "toolworker/shared/jail.h"

enum {
	SMALL_FILE = 64 << 10
};

/* The path that follows `label` in a file, resolved against the file's folder. */
static char *read_path(const char *folder, const char *name, const char *label)
{
	g_autofree char *file = g_build_filename(folder, name, NULL);
	g_autofree char *text =
		g_file_test(file, G_FILE_TEST_IS_SYMLINK) ? NULL : read_start(file, SMALL_FILE);
	char *start = text ? strstr(text, label) : NULL;

	if (!start)
		return NULL;
	start += strlen(label);
	start[strcspn(start, "\r\n")] = '\0';

	g_autofree char *path = g_build_filename(start[0] == '/' ? "/" : folder, start, NULL);

	return path_resolve(path);
}

static bool is_repository(const char *folder)
{
	g_autofree char *objects = g_build_filename(folder, "objects", NULL);
	g_autofree char *head = g_build_filename(folder, "HEAD", NULL);

	return access(objects, F_OK) == 0 && access(head, F_OK) == 0;
}

/* For a linked worktree or a submodule. A tool can write the .git file, so the repository must
 * point back. */
static char *linked_repository(const char *workspace)
{
	g_autofree char *own = read_path(workspace, ".git", "gitdir: ");

	if (!own || path_is_within(own, workspace))
		return NULL;

	g_autofree char *submodule_of = read_path(own, "config", "\tworktree = ");

	if (text_equal(submodule_of, workspace) && is_repository(own))
		return g_steal_pointer(&own);

	/* By its place rather than by `commondir`, which an earlier jail could have written. */
	g_autofree char *worktrees = g_path_get_dirname(own);
	g_autofree char *common = g_path_get_dirname(worktrees);
	g_autofree char *points_to = read_path(own, "gitdir", "");
	g_autofree char *dot_git = g_build_filename(workspace, ".git", NULL);

	if (text_equal(points_to, dot_git) && g_str_has_suffix(worktrees, "/worktrees") &&
	    is_repository(common))
		return g_steal_pointer(&common);
	return NULL;
}

/* As git looks: upwards, on one file system, for a repository of the same owner's. */
static char *find_top(const Plan *plan)
{
	g_autofree char *folder = g_strdup(plan->workspace);
	struct stat own, status;

	if (stat(folder, &own) < 0)
		return NULL;
	for (char *end = strchr(folder, '\0'); end > folder; end = strrchr(folder, '/')) {
		*end = '\0';

		g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);

		if (stat(folder, &status) < 0 || status.st_dev != own.st_dev)
			break;
		if (lstat(dot_git, &status) < 0)
			continue;
		/* git passes over an empty one, such as other sandboxes leave behind. */
		if (!S_ISDIR(status.st_mode) || is_repository(dot_git) ||
		    text_equal(folder, plan->workspace))
			return status.st_uid == own.st_uid ? g_steal_pointer(&folder) : NULL;
	}
	return NULL;
}

static void expose_top(Plan *plan, const char *top)
{
	g_autoptr(GError) error = NULL;

	if (plan_is_personal(plan, top))
		failure(&error, "it is the home folder, or as private");
	else if (!plan->namespaces && !plan_exposure_of(plan, top))
		failure(&error, "Landlock alone could not hide its secrets; jail.read shows it");
	else if (!plan_exposure_of(plan, top))
		plan_expose(plan, "the repository", top, EXPOSE_OWN | EXPOSE_FILES, &error);
	if (!error) {
		g_free(plan->top);
		plan->top = g_strdup(top);
		return;
	}
	plan_tell(
		plan, "git", "jail.read",
		plan_leave_out(
			plan,
			"The workspace is part of the repository %s, which the jail leaves out: %s",
			top, error->message));
}

bool expose_repository(Plan *plan, GError **error)
{
	g_autofree char *top = find_top(plan);

	if (top && !text_equal(top, plan->workspace))
		expose_top(plan, top);

	g_autofree char *dot_git = g_build_filename(plan->top, ".git", NULL);
	g_autofree char *own = read_path(plan->top, ".git", "gitdir: ");
	bool is_outside = !path_is_within(dot_git, plan->workspace) &&
	                  !g_file_test(dot_git, G_FILE_TEST_IS_SYMLINK);

	plan->git_directory = g_strdup(own ?: dot_git);
	plan->repository = is_outside && is_repository(dot_git) ? g_strdup(dot_git)
	                                                        : linked_repository(plan->top);
	g_autofree char *hooks =
		plan->repository ? g_build_filename(plan->repository, "hooks", NULL) : NULL;

	if (hooks)
		plan_mask(plan, hooks, MASK_READ_ONLY, NULL);
	return !plan->repository ||
	       plan_expose(plan, "the repository", plan->repository,
	                   EXPOSE_OWN | EXPOSE_FILES | (plan->read_only ? 0 : EXPOSE_WRITABLE),
	                   error);
}

void expose_worktrees(Plan *plan)
{
	g_autofree char *dot_git = g_build_filename(plan->top, ".git", NULL);
	g_auto(GStrv) records = paths_matching(plan->repository ?: dot_git, "worktrees/*");

	for (char **record = records; *record; record++) {
		g_autofree char *file = read_path(*record, "gitdir", "");
		g_autofree char *folder = file ? g_path_get_dirname(file) : NULL;
		g_autofree char *points_to = file ? read_path(folder, ".git", "gitdir: ") : NULL;

		if (file && access(file, F_OK) < 0 && errno == ENOENT)
			g_ptr_array_add(plan->dead_worktrees, g_steal_pointer(&file));
		else if (text_equal(points_to, *record) && g_str_has_suffix(file, "/.git") &&
		         !plan_exposure_of(plan, file) &&
		         plan_expose(plan, "a worktree", file, 0, NULL))
			/* Or git would take it for a checkout whose files have all been deleted. */
			plan_mask(plan, file, MASK_STAND_IN, "gitdir: " UNSEEN_WORKTREE "\n");
	}
}
