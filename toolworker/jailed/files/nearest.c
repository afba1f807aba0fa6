#include "toolworker/jailed/files/nearest.h"

#include "common/text.h"

enum {
	LINES_COMPARED = 16,
	LINE_COMPARED = 1000, /* this runs in the worker, where nothing times it out */
	LINES_SHOWN = 12,
	LINE_SHOWN = 300,
	LARGEST_FILE = 8 << 20
};

static char **split_lines(const char *bytes, size_t length)
{
	g_autofree char *text = g_utf8_make_valid(bytes, length);

	/* Not g_strsplit(), which under ASan takes quadratic time. */
	return g_strsplit_set(text, "\n", -1);
}

static char **without_spaces(char **lines)
{
	char **squeezed = g_strdupv(lines);

	for (char **line = squeezed; *line; line++) {
		char *kept = *line;

		for (const char *c = *line; *c; c++)
			if (!g_ascii_isspace(*c))
				*kept++ = *c;
		*kept = '\0';
	}
	return squeezed;
}

/* How many bytes of `part` the line has: all, or those at its two ends. */
static size_t likeness(const char *line, const char *part)
{
	size_t length = strlen(line), wanted = strnlen(part, LINE_COMPARED);
	size_t most = MIN(length, wanted), head = 0, tail = 0;

	if (memmem(line, length, part, wanted))
		return wanted;
	while (head < most && line[head] == part[head])
		head++;
	while (head + tail < most && line[length - tail - 1] == part[wanted - tail - 1])
		tail++;
	return head + tail;
}

/* False if nothing shares even a third of it. */
static bool find_nearest(char **file, char **wanted, size_t *nearest)
{
	size_t best = 0, whole = 0;

	for (size_t i = 0; i < LINES_COMPARED && wanted[i]; i++)
		whole += strnlen(wanted[i], LINE_COMPARED);
	for (size_t start = 0; file[start]; start++) {
		size_t score = 0;

		for (size_t i = 0; i < LINES_COMPARED && wanted[i] && file[start + i]; i++)
			score += likeness(file[start + i], wanted[i]);
		if (score > best) {
			best = score;
			*nearest = start;
		}
	}
	return best > whole / 3;
}

/* The first and last lines of the wanted text may be parts of lines. */
static bool lines_agree(const char *line, const char *wanted, bool is_first, bool is_last)
{
	g_autofree char *plain = g_strndup(line, strlen(line) - g_str_has_suffix(line, "\r"));
	const char *actual = strchr(wanted, '\r') ? line : plain;

	if (is_first && is_last)
		return strstr(actual, wanted);
	if (is_first || is_last)
		return is_first ? g_str_has_suffix(actual, wanted)
		                : g_str_has_prefix(actual, wanted);
	return text_equal(actual, wanted);
}

static const char *difference(const char *line, const char *wanted, bool same_but_for_spaces)
{
	if (strstr(line, "\xef\xbf\xbd"))
		return "the file has bytes that are not UTF-8 there; give its encoding";
	if (!same_but_for_spaces)
		return "the text differs";
	if (strchr(wanted, '\r') && !strchr(line, '\r'))
		return "old_text has CRLF where the file has LF";
	if (strchr(line, '\t') && !strchr(wanted, '\t'))
		return "the file has tabs where old_text has spaces";
	if (strchr(wanted, '\t') && !strchr(line, '\t'))
		return "the file has spaces where old_text has tabs";
	return "only the spacing differs";
}

static void append_quoted(GString *out, const char *label, const char *line)
{
	g_autofree char *start = g_strndup(line, text_cut(line, strlen(line), LINE_SHOWN));
	g_autofree char *visible = text_printable(start);

	g_string_append_printf(out, "\n  %s \"%s\"", label, visible);
}

void describe_nearest(GString *out, const GString *file, arg_bytes wanted)
{
	g_auto(GStrv) have = split_lines(file->str, MIN(file->len, LARGEST_FILE));
	g_auto(GStrv) want = split_lines(wanted.data, wanted.length);
	g_auto(GStrv) have_bare = without_spaces(have);
	g_auto(GStrv) want_bare = without_spaces(want);
	size_t start = 0, i = 0;

	if (!find_nearest(have_bare, want_bare, &start)) {
		g_string_append(out, "Nothing in it is close. Read the file again.");
		return;
	}
	while (want[i] && have[start + i] &&
	       lines_agree(have[start + i], want[i], !i, !want[i + 1]))
		i++;

	size_t first = start + (i > LINES_SHOWN / 2 ? i - LINES_SHOWN / 2 : 0);

	g_string_append_printf(out, "The nearest text, from line %zu:\n", first + 1);
	for (size_t n = first; n < first + LINES_SHOWN && have[n] && want[n - start]; n++)
		g_string_append_printf(out, "%.*s\n",
		                       (int)text_cut(have[n], strlen(have[n]), LINE_SHOWN),
		                       have[n]);

	/* What follows the last newline is no line. */
	bool file_ended = !have[start + i] || (!*have[start + i] && !have[start + i + 1]);

	if (want[i] && file_ended)
		g_string_append(out, "\nThe file ends before old_text does.");
	if (!want[i] || file_ended)
		return;
	g_string_append_printf(
		out, "\nAt line %zu, %s:", start + i + 1,
		difference(have[start + i], want[i], strstr(have_bare[start + i], want_bare[i])));
	append_quoted(out, "file:    ", have[start + i]);
	append_quoted(out, "old_text:", want[i]);
}
