#include "toolworker/host/supervisor/survey.h"

#include <fcntl.h>
#include <glob.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/masks.h"
#include "toolworker/shared/walk/walk.h"

/* Each is a mount, and is checked before every call. */
enum {
	MOST_COVERS = 2000
};

static void cover(struct jail *jail, const char *folder, const char *name, bool hides)
{
	struct cover made = { g_build_filename(folder, name, NULL), hides };

	if (access(made.path, F_OK) == 0)
		g_array_append_val(jail->covers, made);
	else
		g_free(made.path);
}

static bool has_hooks(const char *repository)
{
	g_autofree char *path = g_build_filename(repository, "hooks", NULL);
	g_autoptr(GDir) hooks = g_dir_open(path, 0, NULL);

	for (const char *name; hooks && (name = g_dir_read_name(hooks));)
		if (!g_str_has_suffix(name, ".sample"))
			return true;
	return false;
}

/* A cover goes where a link leads, and a tool could aim one at the shell. */
static bool leads_to_own_file(const Plan *plan, const char *link)
{
	g_autofree char *path = g_build_filename(plan->workspace, link, NULL);
	g_autofree char *target = realpath(path, NULL);

	return target && path_is_within(target, plan->workspace) &&
	       !text_equal(target, plan->workspace);
}

static enum walk_step visit(const struct walk_entry *entry, void *data)
{
	struct jail *jail = data;
	const Plan *plan = jail->plan;

	if (is_secret(&plan->secrets, entry->path, entry->type == DT_DIR)) {
		if (entry->type != DT_LNK || leads_to_own_file(plan, entry->path))
			cover(jail, plan->workspace, entry->path, true);
		return jail->covers->len > MOST_COVERS ? WALK_STOP : WALK_SKIP;
	}
	if (entry->is_git && entry->type == DT_DIR) {
		g_autofree char *repository = g_build_filename(plan->workspace, entry->path, NULL);

		/* A cover would keep a scratch clone from being removed. */
		if (text_equal(entry->path, ".git") || has_hooks(repository))
			cover(jail, repository, "hooks", false);
	}
	/* What jail.hide names is hidden wherever it lies. */
	return *plan->secrets.hide ? WALK_ENTER : WALK_ON;
}

static void cover_outside(struct jail *jail, const char *pattern)
{
	g_autofree char *full = pattern[0] == '~' ? g_strconcat(jail->plan->home, pattern + 1, NULL)
	                                          : g_strdup(pattern);
	glob_t found = { 0 };

	if (full[0] == '/' && glob(full, GLOB_NOCHECK, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			cover(jail, found.gl_pathv[i], NULL, true);
	globfree(&found);
}

bool survey(struct jail *jail, GError **error)
{
	const Plan *plan = jail->plan;
	auto_fd int top = open(plan->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!walk_tree(&(struct walk){ top, .visit = visit, .data = jail }, error))
		return false;
	for (const char *const *pattern = plan->secrets.hide; *pattern; pattern++)
		cover_outside(jail, *pattern);
	for (size_t i = 0; i < plan->credentials->len; i++)
		cover(jail, plan->credentials->pdata[i], NULL, true);
	/* Nothing watches a repository outside the workspace, so its settings are closed too. */
	for (const char *const *name = WORDS("hooks", "config"); jail->repository && *name; name++)
		cover(jail, jail->repository, *name, false);
	return jail->covers->len <= MOST_COVERS ||
	       failure(error,
	               "there are over %d of them; name their folders in jail.hide, or list "
	               "harmless ones in jail.show",
	               MOST_COVERS);
}
