#include "policy/shell/bindings.h"

#include <stdbool.h>
#include <string.h>

struct change {
	const char *name;
	const void *before;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct bindings bindings_new(void)
{
	return (struct bindings){ g_tree_new(compare_names),
		                  g_array_new(false, false, sizeof(struct change)) };
}

void bindings_clear(struct bindings *bindings)
{
	g_tree_unref(bindings->values);
	g_array_unref(bindings->history);
}

const void *bindings_get(const struct bindings *bindings, const char *name)
{
	return g_tree_lookup(bindings->values, name);
}

void bindings_set(struct bindings *bindings, const char *name, const void *value)
{
	struct change change = { name, bindings_get(bindings, name) };

	g_array_append_val(bindings->history, change);
	g_tree_insert(bindings->values, (void *)name, (void *)value);
}

size_t bindings_mark(const struct bindings *bindings)
{
	return bindings->history->len;
}

void bindings_rewind(struct bindings *bindings, size_t mark)
{
	for (size_t i = bindings->history->len; i-- > mark;) {
		struct change change = g_array_index(bindings->history, struct change, i);

		g_tree_insert(bindings->values, (void *)change.name, (void *)change.before);
	}
	g_array_set_size(bindings->history, mark);
}

void bindings_revert(struct bindings *bindings, size_t from, size_t to)
{
	while (to-- > from) {
		struct change change = g_array_index(bindings->history, struct change, to);

		bindings_set(bindings, change.name, change.before);
	}
}
