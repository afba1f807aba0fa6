/* Keeping text as text. */
#pragma once

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

/* In a function that takes `format, ...`: the formatted string, to be freed. */
#define FORMAT_ARGUMENTS(format) \
	({ \
		va_list arguments; \
		va_start(arguments, format); \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments); \
		formatted; \
	})

/* A null-terminated list of strings, written in place. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Null equals only null. */
static inline bool text_equal(const char *a, const char *b)
{
	return g_strcmp0(a, b) == 0;
}

bool text_is_blank(const char *text);
/* The variable's value; null if it is not set, or empty. */
const char *text_from_environment(const char *name);

/* One line that is safe for a terminal or a log: controls, marks that reorder or hide text, and
 * bytes that are not UTF-8 are spelled out as escapes. */
char *text_printable(const char *text);
/* The same, but line feeds and tabs stay. */
char *text_printable_lines(const char *text);

/* The longest length, up to `limit`, that does not end inside a UTF-8 character. */
size_t text_cut(const char *text, size_t length, size_t limit);

/* The fewest single-byte insertions, deletions and changes that turn `a` into `b`. */
size_t text_distance(const char *a, const char *b);
/* The candidate most like `word`; null only if there are none. */
const char *text_nearest(const char *word, const char *const *candidates);

/* Past the byte order mark that some editors put first, if there is one. */
const char *text_skip_bom(const char *text);

static inline const char *plural(double count)
{
	return count == 1 ? "" : "s";
}
