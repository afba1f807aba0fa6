/* Myers's algorithm: for each number of edits, how far each diagonal of the grid can be followed.
 */
#include "agentctl/terminal/edits.h"

#include <stdbool.h>
#include <string.h>

enum {
	MOST_EDITS = 2000 /* memory goes with its square */
};

struct lines {
	const struct edit *at;
	int count;
};

static GArray *lines_of(const char *text, char sign)
{
	GArray *lines = g_array_sized_new(false, false, sizeof(struct edit), 1);

	for (const char *end; *text; text = end) {
		end = strchrnul(text, '\n');
		end += *end != '\0';
		g_array_append_val(lines, ((struct edit){ sign, text, end - text }));
	}
	return lines;
}

static bool same(struct edit a, struct edit b)
{
	return a.length == b.length && memcmp(a.line, b.line, a.length) == 0;
}

/* Whether diagonal k is best reached by adding a line. `furthest` is the row for one edit fewer. */
static bool by_adding(const int *furthest, int edits, int k)
{
	return k == -edits || (k != edits && furthest[k - 1] < furthest[k + 1]);
}

/* Row d has the diagonals from -d to d; this gives its middle. */
static int *row(GArray *rows, int edits)
{
	return &g_array_index(rows, int, (edits + 1) * edits);
}

/* The number of edits, or -1 if it is too many. */
static int search(GArray *rows, struct lines from, struct lines to)
{
	for (int edits = 0; edits <= MOST_EDITS; edits++) {
		g_array_set_size(rows, (edits + 1) * (edits + 1));

		const int *before = row(rows, MAX(edits - 1, 0));

		for (int k = -edits; k <= edits; k += 2) {
			int x = edits == 0                    ? 0
			        : by_adding(before, edits, k) ? before[k + 1]
			                                      : before[k - 1] + 1;

			while (x < from.count && x - k < to.count && same(from.at[x], to.at[x - k]))
				x++;
			row(rows, edits)[k] = x;
			if (x >= from.count && x - k >= to.count)
				return edits;
		}
	}
	return -1;
}

static void add_kept(GArray *script, struct edit line)
{
	line.sign = ' ';
	g_array_append_val(script, line);
}

/* Appends the script, last line first. */
static void trace_back(GArray *script, struct lines from, struct lines to)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(int));
	int edits = search(rows, from, to), x = from.count, y = to.count;

	for (; edits > 0; edits--) {
		const int *before = row(rows, edits - 1);
		int k = x - y;
		bool added = by_adding(before, edits, k);

		for (int start = added ? before[k + 1] : before[k - 1] + 1; x > start; y--)
			add_kept(script, from.at[--x]);
		g_array_append_vals(script, added ? &to.at[--y] : &from.at[--x], 1);
	}
	while (edits == 0 && x > 0)
		add_kept(script, from.at[--x]);
	while (edits < 0 && y > 0)
		g_array_append_vals(script, &to.at[--y], 1);
	while (x > 0)
		g_array_append_vals(script, &from.at[--x], 1);
}

GArray *edits_between(const char *old_text, const char *new_text)
{
	g_autoptr(GArray) olds = lines_of(old_text, '-'), news = lines_of(new_text, '+');
	struct lines from = { (struct edit *)olds->data, olds->len };
	struct lines to = { (struct edit *)news->data, news->len };
	g_autoptr(GArray) backwards = g_array_new(false, false, sizeof(struct edit));
	GArray *script = g_array_new(false, false, sizeof(struct edit));

	for (; from.count && to.count && same(*from.at, *to.at); from.count--, to.count--, to.at++)
		add_kept(script, *from.at++);
	for (; from.count && to.count && same(from.at[from.count - 1], to.at[to.count - 1]);
	     to.count--)
		add_kept(backwards, from.at[--from.count]);
	trace_back(backwards, from, to);
	for (size_t i = backwards->len; i-- > 0;)
		g_array_append_val(script, g_array_index(backwards, struct edit, i));
	return script;
}
