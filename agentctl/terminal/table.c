#include "agentctl/terminal/table.h"

#include "agentctl/terminal/screen.h"
#include "common/text.h"

enum {
	GAP = 2,
	NARROWEST = 4,
};

struct Table {
	GPtrArray *rows; /* of arrays of cells */
	GArray *widths;  /* of each column's widest cell */
};

Table *table_new(void)
{
	Table *table = g_new(Table, 1);

	table->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	table->widths = g_array_new(false, true, sizeof(int));
	return table;
}

void table_free(Table *table)
{
	g_ptr_array_unref(table->rows);
	g_array_unref(table->widths);
	g_free(table);
}

void table_row(Table *table)
{
	g_ptr_array_add(table->rows, g_ptr_array_new_with_free_func(g_free));
}

void table_cell(Table *table, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	GPtrArray *row = table->rows->pdata[table->rows->len - 1];
	char *cell = styled_line(text);

	g_ptr_array_add(row, cell);
	g_array_set_size(table->widths, MAX(table->widths->len, row->len));

	int *width = &g_array_index(table->widths, int, row->len - 1);

	*width = MAX(*width, styled_width(cell));
}

/* Takes from the widest column until they all fit. */
static void narrow(int *widths, unsigned count, int columns)
{
	for (;;) {
		int total = -GAP, *widest = widths;

		for (unsigned i = 0; i < count; i++) {
			widths[i] = MIN(widths[i], columns);
			total += widths[i] + GAP;
			widest = widths[i] >= *widest ? &widths[i] : widest;
		}
		if (total <= columns || *widest <= NARROWEST)
			return;
		--*widest;
	}
}

static char **cell_lines(const char *cell, int width, enum overflow overflow)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (overflow == WRAP_CELLS)
		styled_wrap(text, cell, (struct margin){ "", "", width }, BETWEEN_WORDS);
	else
		styled_cut(text, cell, width);
	return g_strsplit(g_strchomp(text->str), "\n", -1);
}

static void append_row(GString *out, const GPtrArray *row, const int *widths,
                       enum overflow overflow)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	unsigned height = 0;

	for (unsigned i = 0; i < row->len; i++) {
		g_ptr_array_add(cells, cell_lines(row->pdata[i], widths[i], overflow));
		height = MAX(height, g_strv_length(cells->pdata[i]));
	}
	for (unsigned line = 0; line < height; line++) {
		int padding = 0; /* held back, so that no line ends in spaces */

		for (unsigned i = 0; i < row->len; i++) {
			char **lines = cells->pdata[i];
			const char *piece = line < g_strv_length(lines) ? lines[line] : "";
			int width = styled_width(piece);

			if (width > 0) {
				g_string_append_printf(out, "%*s%s", padding, "", piece);
				padding = 0;
			}
			padding += widths[i] - width + GAP;
		}
		g_string_append_c(out, '\n');
	}
}

char *table_render(const Table *table, int columns, enum overflow overflow)
{
	g_autofree int *widths = g_memdup2(table->widths->data, table->widths->len * sizeof(int));
	GString *out = g_string_new(NULL);

	narrow(widths, table->widths->len, MAX(columns, NARROWEST));
	for (unsigned i = 0; i < table->rows->len; i++)
		append_row(out, table->rows->pdata[i], widths, overflow);
	return g_string_free(out, false);
}

void table_print(Table *table, enum overflow overflow)
{
	g_autofree char *text = table_render(table, screen_columns(stdout), overflow);

	screen_print(stdout, "%s", text);
	g_ptr_array_set_size(table->rows, 0);
}
