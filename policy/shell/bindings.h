/* Names and their values, which can be wound back when a subshell ends. Both are borrowed. */
#pragma once

#include <glib.h>

struct bindings {
	GTree *values;
	GArray *history;
};

struct bindings bindings_new(void);
void bindings_clear(struct bindings *bindings);

const void *bindings_get(const struct bindings *bindings, const char *name);
void bindings_set(struct bindings *bindings, const char *name, const void *value);

size_t bindings_mark(const struct bindings *bindings);
void bindings_rewind(struct bindings *bindings, size_t mark);
/* Takes back the changes between two marks, and keeps later changes to other names. */
void bindings_revert(struct bindings *bindings, size_t from, size_t to);
