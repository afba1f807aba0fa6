#include "agentctl/terminal/diff.h"

#include <stdint.h>

#include "agentctl/terminal/wording.h"
#include "common/text.h"

enum {
	MOST_ROWS = 40,
	LONGEST_LINE = 400,
	MOST_COMPARED = 1000, /* lines a side; past that, all are shown as replaced */
};

struct lines {
	char **at;
	size_t count;
};

struct step {
	char sign; /* '-', '+' or ' ' */
	const char *line;
};

static struct lines lines_of(char **pieces)
{
	size_t count = g_strv_length(pieces);

	return (struct lines){ pieces, count - (count > 0 && !*pieces[count - 1]) };
}

/* For each pair of positions, the length of the longest common subsequence from there on. */
static uint16_t *common_lengths(struct lines old, struct lines new)
{
	size_t stride = new.count + 1;
	uint16_t *lengths = g_new0(uint16_t, (old.count + 1) * stride);

	for (size_t i = old.count; i-- > 0;)
		for (size_t j = new.count; j-- > 0;) {
			uint16_t *here = &lengths[i * stride + j];

			*here = text_equal(old.at[i], new.at[j]) ? here[stride + 1] + 1
			                                         : MAX(here[stride], here[1]);
		}
	return lengths;
}

static GArray *edit_script(struct lines old, struct lines new)
{
	GArray *steps = g_array_new(false, false, sizeof(struct step));
	g_autofree uint16_t *lengths =
		MAX(old.count, new.count) <= MOST_COMPARED ? common_lengths(old, new) : NULL;
	size_t stride = new.count + 1;

	for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
		bool both = i < old.count && j < new.count;
		bool adding_keeps_more =
			both && lengths &&
			lengths[i * stride + j + 1] > lengths[(i + 1) * stride + j];
		struct step step;

		if (both && text_equal(old.at[i], new.at[j]))
			step = (struct step){ ' ', old.at[i] };
		else if (i == old.count || adding_keeps_more)
			step = (struct step){ '+', new.at[j] };
		else
			step = (struct step){ '-', old.at[i] };
		i += step.sign != '+';
		j += step.sign != '-';
		g_array_append_val(steps, step);
	}
	return steps;
}

static bool near_a_change(const GArray *steps, size_t at)
{
	for (size_t i = at - (at > 0); i <= at + 1 && i < steps->len; i++)
		if (g_array_index(steps, struct step, i).sign != ' ')
			return true;
	return false;
}

static void append_step(GString *out, struct step step, int columns)
{
	const char *style = step.sign == '-' ? RED : step.sign == '+' ? GREEN : DIM;
	g_autofree char *first = g_strdup_printf("  %s%c ", style, step.sign);
	g_autofree char *rest = g_strdup_printf("  %s  ", style);
	g_autofree char *whole =
		g_strndup(step.line, strlen(step.line) - g_str_has_suffix(step.line, "\r"));
	g_autofree char *line = shortened(whole, LONGEST_LINE);

	styled_wrap(out, *line ? line : "\n", (struct margin){ first, rest, columns }, ANYWHERE);
}

void diff_render(GString *out, const char *old_text, const char *new_text, int columns)
{
	g_auto(GStrv) old = g_strsplit(old_text, "\n", -1);
	g_auto(GStrv) new = g_strsplit(new_text, "\n", -1);
	g_autoptr(GArray) steps = edit_script(lines_of(old), lines_of(new));
	size_t rows = 0, previous = 0;

	for (size_t i = 0; i < steps->len; i++) {
		if (!near_a_change(steps, i) || ++rows > MOST_ROWS)
			continue;
		if (rows > 1 && i > previous + 1)
			g_string_append(out, DIM "  ⋮" PLAIN "\n");
		append_step(out, g_array_index(steps, struct step, i), columns);
		previous = i;
	}
	if (rows > MOST_ROWS)
		g_string_append_printf(out, DIM "  … %zu more lines" PLAIN "\n", rows - MOST_ROWS);
}
