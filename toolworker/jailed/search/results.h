/* What a search found: lines of text filed under paths. Only the first paths in order are kept, as
 * many as fill a budget, so the outcome is bounded and does not depend on which thread came first.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Results Results;

Results *results_new(size_t budget);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

/* Threads may call these two at once. */
void results_add(Results *results, const char *path, const char *lines);
/* How many bytes filed under `path` could yet be shown. */
size_t results_room(Results *results, const char *path);

struct shown {
	size_t paths; /* with at least one line */
	bool cut;     /* the last of them has more lines */
};

/* Appends whole lines in the order of their paths, up to the budget. */
struct shown results_print(const Results *results, GString *out);
