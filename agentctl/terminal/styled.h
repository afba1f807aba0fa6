/* Text with styles in it, and how to lay it out in columns.
 * A style is one byte that UTF-8 never uses, so text that came as JSON cannot hold one, and real
 * control characters can all be spelled out. Styles add up until PLAIN. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PLAIN "\xf5"
#define BOLD "\xf6"
#define DIM "\xf7"
#define ITALIC "\xf8"
#define UNDERLINE "\xf9"
#define STRUCK "\xfa"
#define RED "\xfb"
#define GREEN "\xfc"
#define YELLOW "\xfd"
#define CYAN "\xfe"

/* The width of what is not a terminal. */
enum {
	UNLIMITED = INT_MAX / 2
};

/* Text to write out: controls are spelled out, and styles become escape sequences or vanish. */
void styled_export(GString *out, const char *text, bool colour);

/* The same text as one line that can be measured: line feeds are spelled out too. */
char *styled_line(const char *text);
/* The columns that such a line takes. */
int styled_width(const char *line);

/* Appends `text` as one line, cut with an ellipsis if it is wider than `columns`. */
void styled_cut(GString *out, const char *text, int columns);

enum breaking {
	BETWEEN_WORDS,
	ANYWHERE, /* and loses no space */
};

struct margin {
	const char *first, *rest; /* what rows begin with */
	int columns;              /* the margin included */
};

/* Appends whole rows. Each ends in a line feed and carries its own styles. */
void styled_wrap(GString *out, const char *text, struct margin margin, enum breaking breaking);
