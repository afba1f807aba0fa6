#include "toolworker/host/keeper/cover.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/text.h"
#include "policy/guards.h"

bool is_guarded(const struct mirror *mirror, const char *path)
{
	return guard_watches(mirror->settings->policy, path);
}

/* Under .git/modules any name could be a submodule's, so these count only beside a HEAD. */
static bool is_gits_bulk(int parent, const char *path)
{
	g_autofree char *folder = path_parent(path);

	return g_strv_contains(WORDS("objects", "refs", "logs", "lfs"), path_name(path)) &&
	       !text_equal(path_name(folder), "modules") &&
	       faccessat(parent, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool may_hold_guarded(const struct mirror *mirror, int parent, const char *path)
{
	return guard_looks_into(mirror->settings->policy, path) && !is_gits_bulk(parent, path);
}

bool is_hidden(const struct mirror *mirror, const char *path, bool is_folder)
{
	const Plan *plan = mirror->settings->plan;

	for (GTreeNode *node = g_tree_node_first(mirror->link_targets); node;
	     node = g_tree_node_next(node))
		if (path_is_within(path, g_tree_node_key(node)))
			return true;
	return is_secret(&plan->secrets, path, is_folder);
}

void note_link(struct mirror *mirror, int parent, const char *path)
{
	const Plan *plan = mirror->settings->plan;
	char target[PATH_MAX] = "";

	/* One that a tool makes hides nothing from that tool, and must not end a file's cover. */
	if (!is_secret(&plan->secrets, path, false) ||
	    (mirror->tools_are_running && !entry_load(mirror->store, path).state.mode) ||
	    readlinkat(parent, path_name(path), target, sizeof target - 1) < 0)
		return;

	g_autofree char *folder = path_parent(path);
	g_autofree char *full = g_build_filename(*target == '/' ? "/" : plan->workspace,
	                                         *target == '/' ? "" : folder, target, NULL);
	g_autofree char *resolved = path_resolve(full);

	if (path_is_within(resolved, plan->workspace) && !text_equal(resolved, plan->workspace))
		g_tree_insert(mirror->link_targets,
		              g_strdup(resolved + strlen(plan->workspace) + 1), NULL);
}

int64_t folder_cover(const struct mirror *mirror, const char *path, enum ignored ignored)
{
	if (text_equal(path_name(path), ".git"))
		return GAP_GIT;
	if (is_hidden(mirror, path, true))
		return GAP_SECRET;
	/* A top that ignores everything says nothing of what is work: its files were added by
	 * force. */
	if (ignored == IGNORED_BY_RULE || (ignored == IGNORED_BY_CATCH_ALL && strchr(path, '/')))
		return GAP_IGNORED;
	return 0;
}
