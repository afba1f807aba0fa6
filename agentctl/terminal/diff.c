#include "agentctl/terminal/diff.h"

#include "agentctl/terminal/edits.h"
#include "agentctl/terminal/wording.h"
#include "common/text.h"

enum {
	MOST_ROWS = 40,
	LONGEST_LINE = 400,
};

static bool near_a_change(const GArray *edits, size_t at)
{
	for (size_t i = at - (at > 0); i <= at + 1 && i < edits->len; i++)
		if (g_array_index(edits, struct edit, i).sign != ' ')
			return true;
	return false;
}

static void append_edit(GString *out, struct edit edit, int columns)
{
	const char *style = edit.sign == '-' ? RED : edit.sign == '+' ? GREEN : DIM;
	g_autofree char *first = g_strdup_printf("  %s%c ", style, edit.sign);
	g_autofree char *rest = g_strdup_printf("  %s  ", style);
	size_t length = edit.length - (edit.line[edit.length - 1] == '\n');
	g_autofree char *whole =
		g_strndup(edit.line, length - (length && edit.line[length - 1] == '\r'));
	g_autofree char *line = shortened(whole, LONGEST_LINE);

	styled_wrap(out, *line ? line : "\n", (struct margin){ first, rest, columns }, ANYWHERE);
}

void diff_render(GString *out, const char *old_text, const char *new_text, int columns)
{
	g_autoptr(GArray) edits = edits_between(old_text, new_text);
	size_t rows = 0, previous = 0;

	for (size_t i = 0; i < edits->len; i++) {
		if (!near_a_change(edits, i) || ++rows > MOST_ROWS)
			continue;
		if (rows > 1 && i > previous + 1)
			g_string_append(out, DIM "  ⋮" PLAIN "\n");
		append_edit(out, g_array_index(edits, struct edit, i), columns);
		previous = i;
	}
	if (rows > MOST_ROWS)
		g_string_append_printf(out, DIM "  … %zu more lines" PLAIN "\n", rows - MOST_ROWS);
}
