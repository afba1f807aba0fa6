#include <fcntl.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/search/search.h"

#define ARGS(ARG) \
	ARG(string, pattern, REQUIRED, \
	    "Such as src/**/*.{c,h}. * and ? match within a name, ** any number of folders.") \
	ARG(string, path, OPTIONAL, \
	    "Folder that the pattern starts from; by default, the workspace.")

TOOL(glob, ARGS,
     "List the files and folders whose paths match a pattern. Skips what git ignores, unless the "
     "pattern or path names it.",
     .read_only = true, .kind = "search");

struct listing {
	Results *results;
	bool folders_only;
	const char *prefix; /* of the paths shown; empty in the workspace */
	atomic_size_t count;
};

static bool found(const struct walk_entry *entry, void *data, G_GNUC_UNUSED GError **error)
{
	struct listing *listing = data;
	bool is_folder = entry->type == DT_DIR;

	if (listing->folders_only && !is_folder)
		return true;
	listing->count++;
	if (results_room(listing->results, entry->path) > 0) {
		g_autofree char *path = text_printable(entry->path);
		g_autofree char *line =
			g_strconcat(listing->prefix, path, is_folder ? "/\n" : "\n", NULL);

		results_add(listing->results, entry->path, line);
	}
	return true;
}

/* The folders that a pattern begins with are resolved as any path is, so they may be absolute, or
 * hold links and `..`. Returns that folder, and sets `*rest` to what follows it. */
static char *split_pattern(const struct workspace **place, const struct args *args,
                           const char **rest, GError **error)
{
	const struct workspace *workspace = *place;
	const char *inside = glob_within(workspace, args->pattern);
	const char *pattern = inside ?: args->pattern;
	const char *base = !inside && args->path ? args->path : "";
	size_t plain = strcspn(pattern, "*?[{\\");

	/* The last name stays, even if a slash follows it. */
	if (!pattern[plain] && plain > 1 && pattern[plain - 1] == '/')
		plain--;
	while (plain > 0 && pattern[plain - 1] != '/')
		plain--;
	*rest = pattern + plain;

	g_autofree char *folders = g_strndup(pattern, plain);
	g_autofree char *start = g_build_filename(*pattern == '/' ? "" : base, folders, NULL);
	auto_fd int must_exist = -1;

	*place = workspace_for(workspace, start, false);
	if (*base && !workspace_open(workspace_for(workspace, base, false), base,
	                             O_PATH | O_DIRECTORY, &must_exist, error))
		return NULL;
	return workspace_resolve(*place, *start ? start : ".", error);
}

/* A pattern that leads through a folder that is not there just matches nothing. */
static bool list(struct search *search, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (search_run(search, &cause) || cause->code == ENOENT || cause->code == ENOTDIR)
		return true;
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

static void print(GString *out, const struct listing *listing, const char *pattern)
{
	size_t shown = results_print(listing->results, out).paths;

	if (listing->count == 0)
		g_string_append(
			out,
			strstr(pattern, "**")
				? "No paths match.\n"
				: "No paths match. Only **/ looks into folders at any depth.\n");
	if (shown < listing->count)
		g_string_append_printf(
			out,
			"[These are the first %zu of %zu paths. Narrow the pattern or the "
			"path to see the rest.]\n",
			shown, listing->count);
}

static bool run(struct call *call, const struct args *args, GError **error)
{
	const char *pattern = NULL;
	const struct workspace *place = call->workspace;
	g_autofree char *start = split_pattern(&place, args, &pattern, error);
	g_autoptr(Results) results = results_new(SEARCH_BUDGET);
	struct listing listing = { results, g_str_has_suffix(args->pattern, "/"),
		                   place == call->workspace ? "" : "/" };
	auto_search struct search search = {
		place, start, .wanted = globs_new(), .found = found, .data = &listing,
	};

	if (!start || !globs_add(search.wanted, start, pattern, false, error) ||
	    !list(&search, error))
		return false;
	print(call->output, &listing, pattern);
	search_explain(&search, listing.count > 0, call->output);
	return true;
}
