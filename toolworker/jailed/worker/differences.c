#include "toolworker/jailed/worker/differences.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/worker/git.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/shared/home.h"

enum {
	MOST_NAMED = 5,
};

/* Adds the path to `changed`, unless that is null, if it has changed since it was last seen. */
static void see(struct differences *last, const char *path, GPtrArray *changed)
{
	struct stat status;
	int64_t time = lstat(path, &status) == 0
	                       ? status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec
	                       : 0;

	if (changed && changed->len < MOST_NAMED && time > 0 &&
	    g_hash_table_lookup(last->names, path) != GSIZE_TO_POINTER(time))
		g_ptr_array_add(changed, g_strdup(path));
	g_hash_table_insert(last->names, g_strdup(path), GSIZE_TO_POINTER(time));
}

/* Dot files are programs' own business, and so is Go's folder. */
static void list_changed(struct differences *last, const char *folder, GPtrArray *changed)
{
	g_autoptr(DIR) listing = opendir(folder);
	struct statx status;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		if (*entry->d_name == '.' || text_equal(entry->d_name, "go") ||
		    statx(dirfd(listing), entry->d_name, AT_SYMLINK_NOFOLLOW, 0, &status) < 0 ||
		    status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
			continue;

		g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);

		see(last, path, changed);
	}
}

/* The home takes writes, and so does the folder that holds the project if no barrier fits there. */
static void list_all_changed(struct differences *last, const struct jail *jail, GPtrArray *changed)
{
	g_autofree char *around = g_path_get_dirname(jail->plan->top);
	const char *name;
	json_t *text;

	json_object_foreach (jail->plan->home_files, name, text) {
		g_autofree char *path = g_build_filename(jail->home, name, NULL);

		if (!text_equal(name, GIT_IGNORE_FILE)) /* to which the worker adds */
			see(last, path, changed);
	}
	list_changed(last, jail->home, changed);
	if (jail->plan->namespaces && !text_equal(around, jail->home) &&
	    access(around, W_OK) == 0 && !plan_exposure_of(jail->plan, around))
		list_changed(last, around, changed);
}

/* A dot file is the user's business after all if the command itself names it. */
static void list_named_and_changed(struct differences *last, const struct jail *jail,
                                   const char *command, GPtrArray *changed)
{
	if (!command || !strstr(command, "/."))
		return;

	g_autofree char *home = g_regex_escape_string(jail->home, -1);
	g_autofree char *pattern =
		g_strdup_printf("(?:~|\\$HOME|\\${HOME}|%s)\"?/(\\.[^\\s\"'`;&|<>()$*]+)", home);
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, command, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *named = g_match_info_fetch(match, 1);
		g_autofree char *path = g_canonicalize_filename(named, jail->home);

		if (!plan_exposure_of(jail->plan, path))
			see(last, path, changed);
	}
}

void differences_look(struct differences *last, const struct jail *jail, const char *command)
{
	/* Only when the user may have fetched something, since it makes the next build slower. */
	if (last->failed || g_get_monotonic_time() - last->ended > G_USEC_PER_SEC)
		caches_refresh(jail);
	if (!last->names) {
		last->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		list_all_changed(last, jail, NULL);
	}
	list_named_and_changed(last, jail, command, NULL);
	last->git_log_size = git_log_size(jail->plan);
}

void differences_note(struct differences *last, const struct jail *jail, const Policy *policy,
                      const char *command, bool failed, GPtrArray *notes)
{
	g_autoptr(GPtrArray) changed = g_ptr_array_new_null_terminated(1, g_free, true);

	last->failed = failed;
	last->ended = g_get_monotonic_time();
	list_all_changed(last, jail, changed);
	list_named_and_changed(last, jail, command, changed);

	g_autofree char *paths = g_strjoinv(", ", (char **)changed->pdata);

	if (*paths)
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"What was written to %s is not on the host: it is in the jail's own folders, where the user will not find it. "
				"Keep the user's files in the workspace, or the user can add a folder to jail.write.",
				paths));
	if (!failed && command && strstr(command, "worktree add") &&
	    g_regex_match_simple("worktree add [^;&|\n]*(/tmp/|TMPDIR)", command, G_REGEX_RAW, 0))
		g_ptr_array_add(
			notes,
			g_strdup(
				"A worktree in the jail's temporary folder ends with the conversation. Commit its work and `git worktree remove` it, or it keeps its branch from the user."));
	git_note_commits(jail, policy, last->git_log_size, command, notes);
}
