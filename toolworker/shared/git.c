#include "toolworker/shared/git.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	GIT_PATIENCE_SECONDS = 2,
	SMALL_FILE = 64 << 10
};

static void limit_time(void *unused G_GNUC_UNUSED)
{
	alarm(GIT_PATIENCE_SECONDS);
}

/* git itself is asked, since includes can make the answer depend on the folder. */
static char *ask_git(const Plan *plan)
{
	g_autofree char *classic = g_build_filename(plan->home, ".gitconfig", NULL);
	g_autofree char *xdg = g_build_filename(g_get_user_config_dir(), "git/config", NULL);
	const char *const *argv = WORDS("/usr/bin/git", "config", "--global", "--includes",
	                                "--get-regexp", "^user\\.(name|email)$");
	char *answer = NULL;

	if (access(classic, R_OK) == 0 || access(xdg, R_OK) == 0)
		g_spawn_sync(plan->workspace, (char **)argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
		             limit_time, NULL, &answer, NULL, NULL, NULL);
	return answer ?: g_strdup("");
}

char *git_identity(const Plan *plan)
{
	g_autofree char *answer = ask_git(plan);
	g_auto(GStrv) lines = g_strsplit(answer, "\n", -1);
	/* In a shared workspace the repository belongs to someone else, and the jail is the guard.
	 */
	GString *text = g_string_new("[safe]\n\tdirectory = *\n[user]\n");

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) parts = g_strsplit(*line, " ", 2);

		if (g_strv_length(parts) != 2 || !g_str_has_prefix(parts[0], "user."))
			continue;

		g_autoptr(GString) value = g_string_new(parts[1]);

		g_string_replace(value, "\\", "\\\\", 0);
		g_string_replace(value, "\"", "\\\"", 0);
		g_string_append_printf(text, "\t%s = \"%s\"\n", parts[0] + strlen("user."),
		                       value->str);
	}
	return g_string_free(text, false);
}

/* The path that follows `label` in a file, resolved against the file's folder. */
static char *read_path(const char *folder, const char *name, const char *label)
{
	g_autofree char *file = g_build_filename(folder, name, NULL);
	auto_fd int fd = open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(GString) text = g_string_new(NULL);
	char *start = read_some(fd, text, SMALL_FILE) > 0 ? strstr(text->str, label) : NULL;

	if (!start)
		return NULL;
	start += strlen(label);
	start[strcspn(start, "\r\n")] = '\0';

	g_autofree char *path = g_build_filename(start[0] == '/' ? "/" : folder, start, NULL);

	return realpath(path, NULL);
}

static bool is_repository(const char *folder)
{
	g_autofree char *objects = g_build_filename(folder, "objects", NULL);
	g_autofree char *head = g_build_filename(folder, "HEAD", NULL);

	return access(objects, F_OK) == 0 && access(head, F_OK) == 0;
}

char *git_outside_repository(const char *workspace)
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
