#include "toolworker/jailed/search/results.h"

#include <string.h>

#include "common/scope.h"

struct Results {
	GMutex lock;
	GTree *lines; /* by path */
	size_t size, budget;
	const char *last; /* once the budget is exceeded, the last path that can be shown */
};

static int compare_paths(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return strcmp(a, b);
}

Results *results_new(size_t budget)
{
	Results *results = g_new0(Results, 1);

	g_mutex_init(&results->lock);
	results->lines = g_tree_new_full(compare_paths, NULL, g_free, g_free);
	results->budget = budget;
	return results;
}

void results_free(Results *results)
{
	g_mutex_clear(&results->lock);
	g_tree_unref(results->lines);
	g_free(results);
}

static bool is_too_late(const Results *results, const char *path)
{
	return results->last && strcmp(path, results->last) > 0;
}

size_t results_room(Results *results, const char *path)
{
	hold_lock(&results->lock);

	return is_too_late(results, path) ? 0 : results->budget;
}

void results_add(Results *results, const char *path, const char *lines)
{
	hold_lock(&results->lock);

	if (is_too_late(results, path))
		return;
	g_tree_replace(results->lines, g_strdup(path), g_strdup(lines));
	results->size += strlen(lines);
	while (results->size > results->budget) {
		GTreeNode *last = g_tree_node_last(results->lines);
		size_t size = strlen(g_tree_node_value(last));

		results->last = g_tree_node_key(last);
		if (results->size - size <= results->budget)
			break;
		results->size -= size;
		g_tree_remove(results->lines, results->last);
	}
}

struct shown results_print(const Results *results, GString *out)
{
	struct shown shown = { 0 };
	size_t room = results->budget;

	for (GTreeNode *at = g_tree_node_first(results->lines); at; at = g_tree_node_next(at)) {
		const char *lines = g_tree_node_value(at);
		const char *newline = memrchr(lines, '\n', strnlen(lines, room));

		if (!newline)
			break;
		g_string_append_len(out, lines, newline + 1 - lines);
		room -= newline + 1 - lines;
		shown.paths++;
		shown.cut = newline[1];
		if (shown.cut)
			break;
	}
	return shown;
}
