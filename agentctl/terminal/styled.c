#include "agentctl/terminal/styled.h"

#include "common/text.h"

enum {
	TAB_STOP = 4,
	NARROWEST = 2, /* the widest character */
};

static const char styles[] = PLAIN BOLD DIM ITALIC UNDERLINE STRUCK RED GREEN YELLOW CYAN;
static const int sgr_codes[] = { 0, 1, 2, 3, 4, 9, 31, 32, 33, 36 };
G_STATIC_ASSERT(G_N_ELEMENTS(sgr_codes) == sizeof styles - 1);

/* They are consecutive. Clang 19 miscompiles a strchr() for such high bytes. */
static bool is_style(char byte)
{
	return (unsigned char)(byte - styles[0]) < G_N_ELEMENTS(sgr_codes);
}

/* Appends the text up to the next of `stops`, made safe by `spell`; returns where that is. */
static const char *append_run(GString *out, const char *text, const char *stops,
                              char *(*spell)(const char *))
{
	size_t length = strcspn(text, stops);
	g_autofree char *run = g_strndup(text, length);
	g_autofree char *safe = spell(run);

	g_string_append(out, safe);
	return text + length;
}

void styled_export(GString *out, const char *text, bool colour)
{
	while (*(text = append_run(out, text, styles, text_printable_lines))) {
		if (colour)
			g_string_append_printf(out, "\033[%dm", sgr_codes[*text - styles[0]]);
		text++;
	}
}

char *styled_line(const char *text)
{
	GString *out = g_string_new(NULL);

	while (*(text = append_run(out, text, styles, text_printable)))
		g_string_append_c(out, *text++);
	return g_string_free(out, false);
}

static const char *next(const char *at)
{
	return is_style(*at) ? at + 1 : g_utf8_next_char(at);
}

static int width_at(const char *at)
{
	if (is_style(*at))
		return 0;

	gunichar c = g_utf8_get_char(at);

	return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

int styled_width(const char *line)
{
	int width = 0;

	for (; *line; line = next(line))
		width += width_at(line);
	return width;
}

/* The end of the longest start of `line` that fits. */
static const char *fitting(const char *line, int columns)
{
	while (*line && (columns -= width_at(line)) >= 0)
		line = next(line);
	return line;
}

void styled_cut(GString *out, const char *text, int columns)
{
	g_autofree char *line = styled_line(text);
	const char *end = *fitting(line, columns) ? fitting(line, columns - 1) : strchr(line, '\0');

	g_string_append_len(out, line, end - line);
	g_string_append(out, *end ? "…" PLAIN : PLAIN);
}

static char *expand_tabs(const char *text)
{
	g_auto(GStrv) pieces = g_strsplit(text, "\t", -1);
	GString *out = g_string_new(NULL);

	for (char **piece = pieces; *piece; piece++) {
		g_autofree char *safe = styled_line(*piece);

		g_string_append_printf(out, "%s%*s", safe,
		                       piece[1] ? TAB_STOP - styled_width(safe) % TAB_STOP : 0, "");
	}
	return g_string_free(out, false);
}

static const char *row_end(const char *line, int columns, enum breaking breaking)
{
	const char *end = fitting(line, MAX(columns, NARROWEST));

	if (*end && breaking == BETWEEN_WORDS)
		for (const char *space = end; space > line; space--)
			if (*space == ' ')
				return space;
	return end;
}

static void track_styles(GString *active, const char *from, const char *to)
{
	for (; from < to; from++)
		if (*from == PLAIN[0])
			g_string_truncate(active, 0);
		else if (is_style(*from))
			g_string_append_c(active, *from);
}

void styled_wrap(GString *out, const char *text, struct margin margin, enum breaking breaking)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(GString) active = g_string_new(NULL);
	const char *prefix = margin.first;

	for (char **raw = lines; *raw && (**raw || raw[1]); raw++) {
		g_autofree char *line = expand_tabs(*raw);
		const char *at = line;

		do {
			const char *end =
				row_end(at, margin.columns - styled_width(prefix), breaking);

			g_string_append_printf(out, "%s%s%.*s" PLAIN "\n", prefix, active->str,
			                       (int)(end - at), at);
			track_styles(active, at, end);
			at = end + (breaking == BETWEEN_WORDS ? strspn(end, " ") : 0);
			prefix = margin.rest;
		} while (*at);
	}
}
