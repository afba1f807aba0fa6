#include "toolworker/jailed/worker/masks.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/shared/walk/walk.h"

static void add(const struct jail *jail, const char *folder, const char *name, bool hides)
{
	struct mask mask = { g_build_filename(folder, name, NULL), hides };

	g_array_append_val(jail->masks, mask);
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

/* A mask goes where a link leads, and a tool could aim one at the shell. */
static bool leads_to_own_file(const Plan *plan, const char *link)
{
	g_autofree char *path = g_build_filename(plan->workspace, link, NULL);
	g_autofree char *target = realpath(path, NULL);

	return target && path_is_within(target, plan->workspace) &&
	       !text_equal(target, plan->workspace);
}

static enum walk_step visit(const struct walk_entry *entry, void *data)
{
	const struct jail *jail = data;
	const Plan *plan = jail->plan;

	if (is_secret(&plan->secrets, entry->path, entry->type == DT_DIR)) {
		if (entry->type != DT_LNK || leads_to_own_file(plan, entry->path))
			add(jail, plan->workspace, entry->path, true);
		return jail->masks->len > MOST_MASKS ? WALK_STOP : WALK_SKIP;
	}
	if (entry->is_git && entry->type == DT_DIR) {
		g_autofree char *repository = g_build_filename(plan->workspace, entry->path, NULL);

		/* A mask would keep a scratch clone from being removed. */
		if (text_equal(entry->path, ".git") || has_hooks(repository))
			add(jail, repository, "hooks", false);
	}
	/* What jail.hide names is hidden wherever it lies. */
	return *plan->secrets.hide ? WALK_ENTER : WALK_ON;
}

/* A tool could open a closed folder of its user's, and read whatever secrets are there. */
static void on_unreadable(const char *path, int cause, void *data)
{
	const struct jail *jail = data;
	struct stat status;

	if (cause == EACCES && (fstatat(jail->workspace, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	                        status.st_uid == geteuid()))
		add(jail, jail->plan->workspace, path, true);
}

/* No walk goes outside the workspace, so glob() proposes the paths there. */
static void search_outside(const struct jail *jail, const char *pattern)
{
	const Plan *plan = jail->plan;
	glob_t found = { 0 };

	if (*pattern == '/' && glob(pattern, GLOB_PERIOD, NULL, &found) == 0)
		for (char **path = found.gl_pathv; *path; path++) {
			g_autofree char *normal = g_canonicalize_filename(*path, "/");

			if (text_equal(normal, *path) && !path_is_within(*path, plan->workspace) &&
			    is_secret(&plan->secrets, *path, true))
				add(jail, *path, NULL, true);
		}
	globfree(&found);
}

/* The supervisor ends the jail rather than say no. */
static bool ask(const struct jail *jail, enum mask_request kind, const char *path, GError **error)
{
	g_autofree char *request = g_strdup_printf("%c%s", kind, path);
	char answer;

	return (write_all(jail->supervisor, request, strlen(request)) &&
	        read(jail->supervisor, &answer, 1) == 1) ||
	       failure(error, "cannot protect the workspace's secrets");
}

bool masks_place(const struct jail *jail, GError **error)
{
	size_t placed = jail->masks->len;

	if (!jail->plan->namespaces)
		return true;
	if (!walk_tree(
		    &(struct walk){ jail->workspace, .visit = visit, on_unreadable, (void *)jail },
		    error))
		return false;
	for (char **pattern = jail->plan->secrets.hide; *pattern; pattern++)
		search_outside(jail, *pattern);
	if (jail->masks->len > MOST_MASKS)
		return failure(
			error,
			"there are over %d of them; name their folders in jail.hide, or list harmless ones in jail.show",
			MOST_MASKS);
	for (; placed < jail->masks->len; placed++) {
		const struct mask *mask = &g_array_index(jail->masks, struct mask, placed);

		if (!ask(jail, mask->hides ? MASK_HIDE : MASK_READ_ONLY, mask->path, error))
			return false;
	}
	return true;
}

static bool needs_attention(struct mask *mask)
{
	g_autofree char *parent = g_path_get_dirname(mask->path);
	struct timespec before = mask->folder_changed;
	struct stat folder;

	if (stat(parent, &folder) == 0)
		mask->folder_changed = folder.st_ctim;
	return path_lacks_mount(AT_FDCWD, mask->path) ||
	       before.tv_sec != mask->folder_changed.tv_sec ||
	       before.tv_nsec != mask->folder_changed.tv_nsec;
}

bool masks_ensure(const struct jail *jail, GError **error)
{
	bool needed = false;

	for (size_t i = 0; i < jail->masks->len; i++)
		needed |= needs_attention(&g_array_index(jail->masks, struct mask, i));
	return !needed || ask(jail, MASK_RESTORE, "", error);
}
