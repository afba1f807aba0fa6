#include "toolworker/host/keeper/tracking.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/guards.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/shared/walk/beneath.h"

char *path_in_dot_git(const char *path, int git_depth)
{
	g_autofree char *directory = git_depth > 1 ? git_directory(path, git_depth) : NULL;

	if (!directory || text_equal(path_name(directory), ".git"))
		return NULL;
	return g_strconcat(directory, *directory ? "/" : "", ".git/", git_name(path, git_depth),
	                   NULL);
}

static bool by_either_name(bool (*test)(const Policy *policy, const char *path),
                           const struct index *index, const char *path, int git_depth)
{
	g_autofree char *other = path_in_dot_git(path, git_depth);

	return test(index->settings->policy, path) ||
	       (other && test(index->settings->policy, other));
}

unsigned roles_of(const struct index *index, const struct entry *parent, const char *path,
                  int git_depth, bool is_folder)
{
	unsigned roles = parent->roles & ROLE_IGNORED;

	if (git_is_lock(path, git_depth) && !is_folder)
		return by_either_name(guard_watches, index, path, git_depth) ? ROLE_GUARDED : 0;
	if (index->undo && !parent->state.skip)
		roles |= ROLE_TRACKED;
	if (!is_folder && git_is_ref(path, git_depth))
		roles |= ROLE_REF;
	if (!is_folder && !is_draft(path_name(path)) &&
	    by_either_name(guard_watches, index, path, git_depth))
		roles |= ROLE_GUARDED;
	return roles;
}

/* Under .git/modules any name could be a submodule's, so these count only beside a HEAD. */
static bool is_gits_bulk(int parent, const char *path)
{
	g_autofree char *folder = path_parent(path);

	return g_strv_contains(WORDS("objects", "logs", "lfs"), path_name(path)) &&
	       !text_equal(path_name(folder), "modules") &&
	       faccessat(parent, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool guards_look_into(const struct index *index, int parent, const char *path, int git_depth)
{
	return git_is_ref(path, git_depth) ||
	       (by_either_name(guard_looks_into, index, path, git_depth) &&
	        !is_gits_bulk(parent, path));
}

bool is_hidden(const struct index *index, const char *path, bool is_folder)
{
	for_each_node (node, index->link_targets)
		if (path_is_within(path, g_tree_node_key(node)))
			return true;
	return is_secret(&index->settings->plan->secrets, path, is_folder);
}

void note_link(struct index *index, int parent, const char *path)
{
	const Plan *plan = index->settings->plan;
	char target[PATH_MAX] = "";

	/* One that a tool makes hides nothing from that tool, and must end no tracking. */
	if (!is_secret(&plan->secrets, path, false) ||
	    (index->tools_are_running && !entry_load(index->store, path).state.mode) ||
	    readlinkat(parent, path_name(path), target, sizeof target - 1) < 0)
		return;

	g_autofree char *folder = path_parent(path);
	g_autofree char *full = g_build_filename(*target == '/' ? "/" : plan->workspace,
	                                         *target == '/' ? "" : folder, target, NULL);
	g_autofree char *resolved = path_resolve(full);

	if (path_is_within(resolved, plan->workspace) && !text_equal(resolved, plan->workspace))
		path_set_add(index->link_targets, resolved + strlen(plan->workspace) + 1);
}

/* A top that ignores everything says nothing of what is work: its files were added by force. */
bool counts_as_ignored(const char *path, enum ignored ignored)
{
	return ignored == IGNORED_BY_RULE || (ignored == IGNORED_BY_CATCH_ALL && strchr(path, '/'));
}

/* Some, such as a new .venv, are ignored by a .gitignore of their own. */
static bool has_ignored_marker(const struct index *index, int fd, const char *path, bool ignored)
{
	for (const char **marker = index->markers; *marker; marker++) {
		if (faccessat(fd, *marker, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		g_autoptr(Ignore) own = ignore_enter(NULL, fd, path);
		g_autofree char *file = path_join(path, *marker);

		if (ignored || ignore_check(own, file, false) == IGNORED_BY_CATCH_ALL)
			return true;
	}
	return false;
}

/* Whether the index in this git directory has files in the folder. */
static bool git_lists(struct index *index, const char *directory, const char *folder)
{
	auto_fd int parent = index_open(
		index, path_below(directory, index->settings->plan->workspace) ?: directory);
	struct entry file = entry_stat(parent, "index");

	if (!S_ISREG(file.state.mode) || file.size > LARGEST_GIT_INDEX)
		return false;
	if (file.inode != index->listed.file.inode || file.ctime != index->listed.file.ctime) {
		auto_fd int fd = open_below(parent, "index", 0);
		g_autoptr(GString) bytes = read_up_to(fd, file.size);

		index->listed.file = file;
		g_hash_table_remove_all(index->listed.folders);
		if (bytes)
			git_index_parse(bytes,
			                &(struct git_index){ .folders = index->listed.folders });
	}
	return g_hash_table_contains(index->listed.folders, folder);
}

/* What was added to git by force is somebody's work, whatever its folder is called. */
static bool holds_committed_work(struct index *index, const char *path)
{
	const Plan *plan = index->settings->plan;
	g_autofree char *full = g_build_filename(plan->workspace, path, NULL);

	for (const char *end = strrchr(path, '/'); end; end = memrchr(path, '/', end - path)) {
		g_autofree char *top = g_strndup(path, end - path);
		auto_fd int folder = index_open(index, top);

		if (faccessat(folder, ".git", F_OK, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		auto_fd int fd = open_below(folder, ".git", 0);
		g_autoptr(GString) link = read_up_to(fd, PATH_MAX);
		g_autofree char *from = g_build_filename(plan->workspace, top, NULL);
		g_autofree char *directory =
			g_canonicalize_filename(link && g_str_has_prefix(link->str, "gitdir: ")
		                                        ? g_strchomp(link->str + strlen("gitdir: "))
		                                        : ".git",
		                                from);

		return git_lists(index, directory, end + 1);
	}
	return git_lists(index, plan->git_directory, path_below(full, plan->top));
}

enum skip folder_skip(struct index *index, int fd, const char *path, const struct entry *entry)
{
	bool ignored = entry->roles & ROLE_IGNORED;

	if (is_hidden(index, path, true))
		return SKIP_SECRET;
	if (!index->undo)
		return text_equal(path_name(path), ".git") ? SKIP_GIT
		       : ignored                           ? SKIP_IGNORED
		                                           : SKIP_NONE;
	if (git_is_internal(path, entry->git_depth))
		return SKIP_NONE;
	if ((ignored && policy_is_rebuildable(index->settings->policy, path_name(path))) ||
	    has_ignored_marker(index, fd, path, ignored))
		return holds_committed_work(index, path) ? SKIP_NONE : SKIP_REBUILDABLE;
	return SKIP_NONE;
}

bool decides_for_folder(const struct index *index, const char *name)
{
	return text_equal(name, ".gitignore") || git_makes_directory(name) ||
	       g_strv_contains(index->markers, name);
}
