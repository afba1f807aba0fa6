#include "toolworker/jailed/files/replace.h"

#include <string.h>

static bool is_crlf(const GString *text, size_t at)
{
	return text->str[at] == '\r' && text->str[at + 1] == '\n';
}

static GString *with_plain_endings(const GString *text)
{
	GString *plain = g_string_sized_new(text->len);

	for (size_t at = 0; at < text->len; at++)
		if (!is_crlf(text, at))
			g_string_append_c(plain, text->str[at]);
	return plain;
}

/* A place in a text, and in its copy with plain endings. It only moves forward. */
struct cursor {
	size_t real, plain;
};

static size_t advance(struct cursor *cursor, const GString *text, size_t plain)
{
	for (; cursor->plain < plain; cursor->plain++)
		cursor->real += is_crlf(text, cursor->real) ? 2 : 1;
	return cursor->real;
}

GArray *find_spans(const GString *text, arg_bytes wanted, bool may_overlap, size_t most)
{
	bool relaxed =
		!memchr(wanted.data, '\r', wanted.length) && memchr(text->str, '\r', text->len);
	g_autoptr(GString) plain = relaxed ? with_plain_endings(text) : NULL;
	const GString *searched = plain ?: text;
	GArray *spans = g_array_new(false, false, sizeof(struct span));
	struct cursor starts = { 0 }, ends = { 0 };

	for (size_t from = 0; spans->len < most;) {
		const char *found = memmem(searched->str + from, searched->len - from, wanted.data,
		                           wanted.length);

		if (!found)
			break;

		size_t start = found - searched->str, end = start + wanted.length;
		struct span span = { start, end };

		if (relaxed)
			span = (struct span){ advance(&starts, text, start),
				              advance(&ends, text, end) };
		g_array_append_val(spans, span);
		from = may_overlap ? start + 1 : end;
	}
	return spans;
}

static void append_with_crlf(GString *out, arg_bytes text)
{
	for (size_t i = 0; i < text.length; i++) {
		if (text.data[i] == '\n' && (out->len == 0 || out->str[out->len - 1] != '\r'))
			g_string_append_c(out, '\r');
		g_string_append_c(out, text.data[i]);
	}
}

GString *replace_spans(const GString *text, const GArray *spans, arg_bytes replacement,
                       size_t limit)
{
	g_autoptr(GString) out = g_string_sized_new(text->len + replacement.length);
	/* An unfinished last line takes after the one before it. */
	const char *last = memrchr(text->str, '\n', text->len), *ending = NULL;
	size_t copied = 0;

	for (size_t i = 0; i < spans->len && out->len <= limit; i++) {
		struct span span = g_array_index(spans, struct span, i);
		const char *start = text->str + span.start;

		if (last && (!ending || ending < start))
			ending = start > last ? last : memchr(start, '\n', last + 1 - start);
		g_string_append_len(out, text->str + copied, span.start - copied);
		if (ending && ending > text->str && ending[-1] == '\r')
			append_with_crlf(out, replacement);
		else
			g_string_append_len(out, replacement.data, replacement.length);
		copied = span.end;
	}
	g_string_append_len(out, text->str + copied, text->len - copied);
	return out->len <= limit ? g_steal_pointer(&out) : NULL;
}
