/* Cells of styled text, in aligned columns. */
#pragma once

#include "agentctl/terminal/styled.h"

typedef struct Table Table;

/* What becomes of cells that are too wide for the window. */
enum overflow {
	CUT_CELLS,
	WRAP_CELLS,
};

Table *table_new(void);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

void table_row(Table *table);
/* Adds a cell to the last row. It is one line: line feeds in it are spelled out. */
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *table_render(const Table *table, int columns, enum overflow overflow);
/* Moves the rows to stdout. Rows added later get columns at least as wide as these had. */
void table_print(Table *table, enum overflow overflow);
