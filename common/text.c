#include "common/text.h"

#include <stdint.h>

bool text_is_blank(const char *text)
{
	while (*text && g_unichar_isspace(g_utf8_get_char_validated(text, -1)))
		text = g_utf8_next_char(text);
	return !*text;
}

const char *text_from_environment(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

static bool acts_on_a_terminal(gunichar c)
{
	bool joiner = c == 0x200c || c == 0x200d; /* emoji and many scripts need them */

	switch (g_unichar_type(c)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return true;
	case G_UNICODE_FORMAT:
		return !joiner;
	default:
		return false;
	}
}

static void append_escape(GString *out, gunichar c)
{
	if (c == '\n' || c == '\r' || c == '\t')
		g_string_append(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
	else
		g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
}

static char *spell_out(const char *text, bool keep_layout)
{
	GString *out = g_string_sized_new(strlen(text));

	while (*text) {
		gunichar c = g_utf8_get_char_validated(text, -1);

		if (!g_unichar_validate(c)) {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		if (acts_on_a_terminal(c) && !(keep_layout && (c == '\n' || c == '\t')))
			append_escape(out, c);
		else
			g_string_append_unichar(out, c);
		text = g_utf8_next_char(text);
	}
	return g_string_free(out, false);
}

char *text_printable(const char *text)
{
	return spell_out(text, false);
}

char *text_printable_lines(const char *text)
{
	return spell_out(text, true);
}

size_t text_cut(const char *text, size_t length, size_t limit)
{
	if (length <= limit)
		return length;
	for (size_t back = 0; back < 4 && back <= limit; back++)
		if ((text[limit - back] & 0xc0) != 0x80)
			return limit - back;
	return limit;
}

size_t text_distance(const char *a, const char *b)
{
	size_t width = strlen(b);
	g_autofree size_t *row = g_new0(size_t, width + 1);

	for (size_t j = 0; j <= width; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= width; j++) {
			size_t changed = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[width];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (; *candidates; candidates++) {
		size_t distance = text_distance(word, *candidates);

		if (distance < least) {
			least = distance;
			nearest = *candidates;
		}
	}
	return nearest;
}

const char *text_skip_bom(const char *text)
{
	return g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
}
