#include "toolworker/jailed/worker/differences.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	MOST_NAMED = 5,
	REFLOG_TAIL = 16 << 10,
};

/* Dot files are programs' own business, and so is Go's folder. */
static void list_changed(struct differences *last, const char *folder, GString *changed)
{
	g_autoptr(DIR) listing = opendir(folder);
	size_t named = 0;
	struct statx status;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		if (*entry->d_name == '.' || text_equal(entry->d_name, "go") ||
		    statx(dirfd(listing), entry->d_name, AT_SYMLINK_NOFOLLOW, STATX_MTIME,
		          &status) < 0 ||
		    status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
			continue;

		char *path = g_build_filename(folder, entry->d_name, NULL);
		void *time = GSIZE_TO_POINTER(status.stx_mtime.tv_sec * 1000000000 +
		                              status.stx_mtime.tv_nsec);

		if (changed && g_hash_table_lookup(last->names, path) != time &&
		    named++ < MOST_NAMED)
			g_string_append_printf(changed, "%s%s", changed->len ? ", " : "", path);
		g_hash_table_insert(last->names, path, time);
	}
}

/* The home takes writes, and so does the folder that holds the project if no barrier fits there. */
static void list_all_changed(struct differences *last, const struct jail *jail, GString *changed)
{
	g_autofree char *around = g_path_get_dirname(jail->plan->top);

	list_changed(last, jail->home, changed);
	if (jail->plan->namespaces && !text_equal(around, jail->home) &&
	    access(around, W_OK) == 0 && !plan_exposure_of(jail->plan, around))
		list_changed(last, around, changed);
}

static off_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size : 0;
}

void differences_look(struct differences *last, const struct jail *jail)
{
	if (!last->names) {
		last->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		list_all_changed(last, jail, NULL);
	}
	if (jail->plan->signs_commits)
		last->reflog_size = size_of(jail->plan->reflog);
}

/* The log shows a script's commits, and the command's text those in other repositories, and tags.
 */
static bool may_have_committed(const struct differences *last, const Plan *plan,
                               const char *command)
{
	auto_fd int log = open(plan->reflog, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(GString) added = g_string_new(NULL);

	if (lseek(log, last->reflog_size, SEEK_SET) >= 0)
		read_some(log, added, REFLOG_TAIL);
	return g_regex_match_simple("\t(commit|rebase|cherry-pick|revert|am|.*: Merge made)",
	                            added->str, G_REGEX_RAW, 0) ||
	       g_regex_match_simple("\\bgit( +-\\S+( +[^- ]\\S*)?)* +(commit|tag +-[am])\\b",
	                            command ?: "", G_REGEX_RAW, 0);
}

void differences_note(struct differences *last, const struct jail *jail, const char *command,
                      GPtrArray *notes)
{
	g_autoptr(GString) changed = g_string_new(NULL);

	list_all_changed(last, jail, changed);
	if (changed->len > 0)
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"What was written to %s is not on the host: it is in the jail's own folders, where the user will not find it. "
				"Keep the user's files in the workspace, or the user can add a folder to jail.write.",
				changed->str));
	if (jail->plan->signs_commits && may_have_committed(last, jail->plan, command))
		g_ptr_array_add(
			notes,
			g_strdup(
				"The user signs commits, but the jail has no key, so those made here are not signed. Tell the user."));
}
