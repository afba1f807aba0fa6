#include "toolworker/jailed/search/search.h"

#include <sched.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	MOST_FAILURES = 8 /* files given up on, after which the search stops */
};

void search_clear(struct search *search)
{
	g_clear_pointer(&search->wanted, g_ptr_array_unref);
	g_clear_pointer(&search->unwanted, g_ptr_array_unref);
	g_clear_pointer(&search->first_unreadable, g_free);
	g_clear_error(&search->first_error);
}

static bool is_named(const struct search *search, const char *path)
{
	return text_equal(path, search->start) ||
	       (search->wanted && globs_any(search->wanted, wildcard_names, path));
}

/* A folder whose rules ignore all that it holds, as a virtualenv's do, is as good as ignored
 * itself. Whoever names it wants to see inside. */
static bool is_in_named_folder(const struct search *search, const struct walk_entry *entry)
{
	const char *slash = strrchr(entry->path, '/');
	g_autofree char *folder = slash ? g_strndup(entry->path, slash - entry->path) : NULL;

	return folder && is_named(search, folder);
}

static bool is_hidden(const struct search *search, const struct walk_entry *entry)
{
	enum ignored ignored = walk_ignored(entry);

	if (entry->is_git || ignored == IGNORED_BY_RULE)
		return !is_named(search, entry->path);
	if (ignored == IGNORED_BY_CATCH_ALL)
		return !is_named(search, entry->path) && !is_in_named_folder(search, entry);
	/* No walk gets into an ignored folder unless that was named. */
	return false;
}

/* Keeps the first in order, not in time, so that the same search gives the same text. */
static enum walk_action fail(struct search *search, const GError *error)
{
	hold_lock(&search->lock);

	if (search->failures++ == 0 || strcmp(error->message, search->first_error->message) < 0) {
		g_clear_error(&search->first_error);
		search->first_error = g_error_copy(error);
	}
	return search->failures < MOST_FAILURES ? WALK_SKIP : WALK_STOP;
}

static enum walk_action visit(const struct walk_entry *entry, void *data)
{
	struct search *search = data;
	const Globs *wanted = search->wanted, *unwanted = search->unwanted;
	bool matches = !wanted || globs_any(wanted, wildcard_fits, entry->path);
	bool leads_on = entry->type == DT_DIR &&
	                (!wanted || globs_any(wanted, wildcard_reaches_below, entry->path));
	g_autoptr(GError) error = NULL;

	if (!matches && !leads_on)
		return WALK_SKIP;
	if (unwanted && globs_any(unwanted, wildcard_fits, entry->path))
		return WALK_SKIP;
	if (is_hidden(search, entry)) {
		search->ignored += !entry->is_git;
		return WALK_SKIP;
	}
	if (matches && !search->found(entry, search->data, &error))
		return fail(search, error);
	return leads_on ? WALK_ENTER : WALK_SKIP;
}

void search_unreadable(struct search *search, const char *path, int cause)
{
	g_autofree char *note = g_strdup_printf("%s: %s", path, g_strerror(cause));
	hold_lock(&search->lock);

	if (search->unreadable++ == 0 || strcmp(note, search->first_unreadable) < 0) {
		g_free(search->first_unreadable);
		search->first_unreadable = g_steal_pointer(&note);
	}
}

static void unreadable(const char *path, int cause, void *search)
{
	search_unreadable(search, path, cause);
}

static unsigned usable_processors(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof set, &set) == 0 ? (unsigned)CPU_COUNT(&set)
	                                                   : g_get_num_processors();
}

bool search_run(struct search *search, GError **error)
{
	struct walk walk = {
		.top = search->workspace->fd,
		.start = search->start,
		.threads = MIN(usable_processors(), SEARCH_THREADS),
		.visit = visit,
		.unreadable = unreadable,
		.data = search,
	};

	if (!walk_tree(&walk, error))
		return false;
	search->finished = search->failures < MOST_FAILURES;
	if (search->failures == 0)
		return true;
	g_propagate_error(error, g_steal_pointer(&search->first_error));
	return false;
}

void search_explain(const struct search *search, bool found_any, GString *out)
{
	if (search->unreadable > 0) {
		g_autofree char *first = text_printable(search->first_unreadable);

		g_string_append_printf(out, "[Could not read %zu path%s. The first is %s.]\n",
		                       search->unreadable, plural(search->unreadable), first);
	}
	if (search->ignored > 0 && !found_any)
		g_string_append_printf(
			out,
			"[Skipped %zu path%s that git ignores. Name an ignored file or "
			"folder to search it.]\n",
			search->ignored, plural(search->ignored));
}

const char *glob_within(const struct workspace *workspace, const char *glob)
{
	const char *top = workspace->path;

	if (workspace->alias && !path_is_within(glob, top))
		top = workspace->alias;
	if (!path_is_within(glob, top))
		return NULL;
	glob += strlen(top);
	return glob + strspn(glob, "/");
}
