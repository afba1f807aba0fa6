#include "policy/paths.h"

#include <fnmatch.h>
#include <limits.h>

#include "common/files.h"
#include "common/text.h"

#define UNTRACKED "untracked"
#define OUTSIDE "outside"

static bool is_special(char c)
{
	return c == '*' || c == '?' || c == '[' || c == '\\';
}

bool wildcard_matches(const char *pattern, const char *text, int flags)
{
	for (size_t i = 0; !is_special(pattern[i]); i++)
		if (pattern[i] != text[i] || !pattern[i])
			return pattern[i] == text[i];
	return fnmatch(pattern, text, flags) == 0;
}

/* To name all that a folder holds is to name the folder. The workspace is the exception: its
 * hidden .git is left, and undo can bring back the rest. */
static void drop_final_stars(char *folder, const char *workspace)
{
	for (char *slash;
	     (slash = strrchr(folder, '/')) && slash[1] && !slash[1 + strspn(slash + 1, "*")];) {
		*slash = '\0';
		if (text_equal(folder, workspace)) {
			*slash = '/';
			break;
		}
	}
}

static bool is_above_workspace(const char *path, const char *workspace)
{
	return !*path || path_is_within(workspace, path) ||
	       fnmatch(path, workspace, FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0;
}

/* Either may be the pattern: /usr/lib is in /usr/[a-z]*, and /u* takes in /usr. */
static bool overlap(const char *entry, const char *path)
{
	return wildcard_matches(entry, path, FNM_PATHNAME) ||
	       wildcard_matches(path, entry, FNM_PATHNAME | FNM_PERIOD);
}

/* What follows `folder` in a path that is within it. */
static const char *below(const char *path, const char *folder)
{
	return folder[1] ? path + strlen(folder) : path;
}

/* The root is "" here, so that it is to "/usr" as any folder is to what it holds. */
static bool entry_includes(const char *entry, const char *path, const struct place *place)
{
	if (text_equal(entry, ".."))
		return is_above_workspace(path, place->workspace);
	if (*entry == '.' || text_equal(entry, OUTSIDE))
		return *entry != '.';
	if (*entry == '~')
		return path_is_within(path, place->home) &&
		       overlap(entry + 1, below(path, place->home));
	return entry[1] ? overlap(entry, path) : !*path;
}

static bool touches_untracked(const char *path, const struct place *place)
{
	for (const char *const *each = place->untracked; each && *each; each++) {
		g_autofree char *untracked = g_build_filename(place->workspace, *each, NULL);

		if (path_is_within(untracked, path) || path_is_within(path, untracked) ||
		    fnmatch(path, untracked, FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0)
			return true;
	}
	return false;
}

bool paths_include(const struct section *paths, const char *path, const struct place *place)
{
	if (strlen(path) >= PATH_MAX)
		return false; /* the kernel would refuse it */

	g_autofree char *target = g_strdup(path[1] ? path : "");

	drop_final_stars(target, place->workspace);

	/* A workspace in /usr/src is not part of the system. */
	bool inside = path_is_within(target, place->workspace);

	for_each_value (entry, paths, FIELD_PATHS) {
		const char *text = entry->text;

		if (text_equal(text, UNTRACKED) ? inside && touches_untracked(path, place)
		    : inside ? *text == '.' && overlap(text + 1, below(target, place->workspace))
		             : entry_includes(text, target, place))
			return true;
	}
	return false;
}

bool paths_check(const struct section *paths, GError **error)
{
	for_each_value (entry, paths, FIELD_PATHS) {
		const char *text = entry->text;
		const char *rest = text + (*text == '~' || *text == '.');

		if (text_equal(text, "..") || text_equal(text, "/") ||
		    text_equal(text, UNTRACKED) || text_equal(text, OUTSIDE) || !*rest)
			continue;
		if (*rest != '/' || g_str_has_suffix(rest, "/"))
			return failure_at(
				error, entry,
				"'%s' must begin with /, ~/ or ./ and not end with a slash", text);
	}
	return true;
}
