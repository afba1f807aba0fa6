#include "toolworker/jailed/files/lines.h"

#include <inttypes.h>

#include "common/files.h"
#include "common/text.h"

enum {
	MOST_BYTES = 50 << 10, /* from one read, which then says where to go on */
	READ_SIZE = 64 << 10,
	/* This runs in the worker, which serves nothing else meanwhile. */
	LONGEST_SEARCH_SECONDS = 10,
};

/* Leaves in `text` what has been read of line `first` and those after it. */
static bool skip_to(GString *text, int fd, int64_t first, GError **error)
{
	int64_t deadline = g_get_monotonic_time() + LONGEST_SEARCH_SECONDS * G_TIME_SPAN_SECOND;
	int64_t line = 1;
	bool in_line = false;

	for (;;) {
		ssize_t got = read_some(fd, g_string_truncate(text, 0), READ_SIZE);
		const char *at = text->str, *end = at + text->len;

		if (got < 0)
			return failure_errno(error, "cannot read it");
		if (got == 0)
			return first == 1 ||
			       failure(error,
			               "offset %" PRId64 " is past the end: the file "
			               "has %" PRId64 " line%s",
			               first, line - !in_line, plural(line - !in_line));
		for (const char *found; line < first && (found = memchr(at, '\n', end - at));
		     line++)
			at = found + 1;
		in_line = at < end;
		if (line == first && in_line) {
			g_string_erase(text, 0, at - text->str);
			return true;
		}
		if (g_get_monotonic_time() > deadline)
			return failure(error, "line %" PRId64 " is too far in; use sed or tail",
			               first);
	}
}

bool append_lines(GString *out, int fd, int64_t first, int64_t limit, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t taken = 0;
	int64_t lines = 0;

	if (!skip_to(text, fd, first, error))
		return false;
	/* One byte more than fits, to tell whether anything follows. */
	for (ssize_t got = 1; got > 0 && text->len <= MOST_BYTES;)
		if ((got = read_some(fd, text, MOST_BYTES + 1 - text->len)) < 0)
			return failure_errno(error, "cannot read it");
	for (; lines < limit && taken < text->len; lines++) {
		const char *found = memchr(text->str + taken, '\n', text->len - taken);
		size_t end = found ? (size_t)(found + 1 - text->str) : text->len;

		if (end > MOST_BYTES)
			break;
		taken = end;
	}
	if (taken == 0 && text->len > 0) {
		taken = text_cut(text->str, text->len, MOST_BYTES);
		g_string_append_len(out, text->str, taken);
		g_string_append_printf(
			out,
			"\n\n[Line %" PRId64 " is cut after %zu bytes; for more of it, use "
			"grep, or cut -b in bash. Any next line is at offset=%" PRId64 ".]",
			first, taken, first + 1);
		return true;
	}
	g_string_append_len(out, text->str, taken);
	if (taken < text->len)
		g_string_append_printf(out,
		                       "\n[Lines %" PRId64 "-%" PRId64
		                       ". More follows: continue with "
		                       "offset=%" PRId64 ".]",
		                       first, first + lines - 1, first + lines);
	return true;
}
