#include "toolworker/jailed/search/excerpt.h"

#include "common/text.h"
#include "toolworker/jailed/search/seek.h"

enum {
	LONGEST_SHOWN = 500, /* bytes of a line */
	LEAD = 150,          /* of which so many come before the match */
};

const char *lines_back(const char *first, const char *line, size_t *count)
{
	size_t wanted = *count;

	for (*count = 0; *count < wanted && line > first; ++*count) {
		const char *newline = memrchr(first, '\n', line - 1 - first);

		line = newline ? newline + 1 : first;
	}
	return line;
}

static void append_clipped(GString *out, const char *line, size_t length, size_t focus)
{
	size_t start = 0;

	if (length > LONGEST_SHOWN && focus > LEAD)
		start = text_cut(line, length, MIN(focus - LEAD, length - LONGEST_SHOWN));

	size_t shown = text_cut(line + start, length - start, LONGEST_SHOWN);
	g_autofree char *valid = g_utf8_make_valid(line + start, shown);

	if (start > 0)
		g_string_append_printf(out, "[... %zu bytes]", start);
	g_string_append(out, valid);
	if (start + shown < length)
		g_string_append_printf(out, "[... %zu bytes]", length - start - shown);
}

/* Shows the line that begins at `line`, as context if `match` is null. Returns the next. */
static const char *show(struct excerpt *excerpt, size_t number, const char *line, const char *end,
                        const char *match)
{
	const char *stop = memchr(line, '\n', end - line) ?: end;
	size_t length = stop - line - (stop > line && stop[-1] == '\r');
	g_autofree char *path = text_printable(excerpt->path);
	char mark = match ? ':' : '-';

	if (excerpt->context > 0 && excerpt->last_shown > 0 && number > excerpt->last_shown + 1)
		g_string_append(excerpt->out, "--\n");
	g_string_append_printf(excerpt->out, "%s%c%zu%c", path, mark, number, mark);
	append_clipped(excerpt->out, line, length, match ? match - line : 0);
	g_string_append_c(excerpt->out, '\n');
	excerpt->last_shown = number;
	return stop + (stop < end);
}

void excerpt_pass(struct excerpt *excerpt, const char *lines, const char *end)
{
	while (lines < end && excerpt->last_match > 0 &&
	       excerpt->line < excerpt->last_match + excerpt->context &&
	       !excerpt_is_full(excerpt)) {
		lines = show(excerpt, excerpt->line + 1, lines, end, NULL);
		excerpt->line += lines[-1] == '\n';
	}
	excerpt->line += count_newlines(lines, end);
}

void excerpt_match(struct excerpt *excerpt, const char *earlier, const struct hit *hit)
{
	size_t number = excerpt->line + 1;

	excerpt->line += hit->next_line[-1] == '\n';
	if (excerpt_is_full(excerpt))
		return;

	size_t before = MIN(excerpt->context, number - MIN(excerpt->last_shown + 1, number));

	for (const char *line = lines_back(earlier, hit->line, &before); before > 0; before--)
		line = show(excerpt, number - before, line, hit->line, NULL);
	show(excerpt, number, hit->line, hit->next_line, hit->match);
	excerpt->last_match = number;
}
