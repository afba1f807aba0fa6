#include "tests/support/processes.h"

pid_t child_of(pid_t parent, size_t index)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", parent, parent);
	g_autofree char *text = NULL;
	g_auto(GStrv) children =
		g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", " ", -1);

	return index < g_strv_length(children) ? (pid_t)strtol(children[index], NULL, 10) : 0;
}

static void add_descendants(GArray *found, pid_t parent)
{
	pid_t child;

	for (size_t i = 0; (child = child_of(parent, i)); i++)
		add_descendants(g_array_append_val(found, child), child);
}

GArray *descendants_of(pid_t parent)
{
	GArray *found = g_array_new(false, false, sizeof(pid_t));

	add_descendants(found, parent);
	return found;
}

bool is_alive(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) && !strstr(text, "(zombie)");
}

bool any_is_alive(const GArray *pids)
{
	for (size_t i = 0; i < pids->len; i++)
		if (is_alive(g_array_index(pids, pid_t, i)))
			return true;
	return false;
}

char *status_of(pid_t pid, const char *field)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *text = NULL;
	g_autofree char *label = g_strconcat(field, ":\t", NULL);
	const char *line =
		g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
	const char *value = line ? line + strlen(label) : "";

	return g_strndup(value, strcspn(value, "\n"));
}

pid_t process_named(pid_t parent, const char *name)
{
	g_autoptr(GArray) all = descendants_of(parent);

	for (size_t i = 0; i < all->len; i++)
		if (text_equal(until_teardown(status_of(g_array_index(all, pid_t, i), "Name")),
		               name))
			return g_array_index(all, pid_t, i);
	return 0;
}
