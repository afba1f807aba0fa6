#include "toolworker/jailed/search/scanner.h"

#include <errno.h>
#include <unistd.h>

#include "common/text.h"
#include "toolworker/jailed/search/excerpt.h"
#include "toolworker/jailed/search/seek.h"

enum {
	USUAL_WINDOW =
		128 << 10, /* stays in the processor's cache between the read and the search */
	/* A line of over 12 MiB may be searched in pieces, which misses a match across two. */
	LARGEST_WINDOW = 16 << 20,
	BINARY_PROBE = 8000, /* a NUL this early makes a file binary, as it does for git */
	OVERREAD = 64,       /* PCRE2's vector loads may reach past the text */
};

struct Scanner {
	Matcher *matcher;
	Results *results;
	size_t context;

	/* The window: lines kept as context, then from `fresh` on what is yet to be searched. */
	char *text;
	size_t fresh, length, capacity;
	bool at_end;
};

static void resize(Scanner *scanner, size_t capacity)
{
	scanner->text = g_realloc(scanner->text, capacity + OVERREAD);
	scanner->capacity = capacity;
}

Scanner *scanner_new(const Regex *regex, size_t context, Results *results)
{
	Scanner *scanner = g_new(Scanner, 1);

	*scanner = (Scanner){ matcher_new(regex), results, context };
	resize(scanner, USUAL_WINDOW);
	return scanner;
}

void scanner_free(Scanner *scanner)
{
	matcher_free(scanner->matcher);
	g_free(scanner->text);
	g_free(scanner);
}

/* Drops what has been searched, but for the context that a match may need, and reads on. */
static void slide(Scanner *scanner, struct scan *scan)
{
	size_t lines = scanner->context;
	size_t dropped =
		lines_back(scanner->text, scanner->text + scanner->fresh, &lines) - scanner->text;

	if (scanner->fresh - dropped > LARGEST_WINDOW / 4)
		dropped = scanner->fresh;
	scanner->fresh -= dropped;
	scanner->length -= dropped;
	memmove(scanner->text, scanner->text + dropped, scanner->length);
	if (scanner->length > scanner->capacity / 2 && scanner->capacity < LARGEST_WINDOW)
		resize(scanner, scanner->capacity * 2);

	while (!scanner->at_end && scanner->length < scanner->capacity) {
		ssize_t count = TEMP_FAILURE_RETRY(read(scan->fd, scanner->text + scanner->length,
		                                        scanner->capacity - scanner->length));

		if (count < 0)
			scan->read_error = errno;
		scanner->length += MAX(count, 0);
		scanner->at_end = count <= 0;
	}
}

/* The end of the last whole line, or of the window if that is full of one line and cannot grow. */
static const char *searchable_end(const Scanner *scanner, struct scan *scan)
{
	const char *fresh = scanner->text + scanner->fresh, *end = scanner->text + scanner->length;

	if (scanner->at_end)
		return end;

	const char *newline = memrchr(fresh, '\n', end - fresh);

	if (newline)
		return newline + 1;
	if (scanner->capacity < LARGEST_WINDOW)
		return fresh;
	scan->was_split = true;
	return end;
}

static bool search_window(Scanner *scanner, struct scan *scan, struct excerpt *excerpt,
                          GError **error)
{
	const char *at = scanner->text + scanner->fresh, *end = searchable_end(scanner, scan);
	struct hit hit;

	matcher_start(scanner->matcher, at, end);
	for (;; at = hit.next_line) {
		if (!matcher_next(scanner->matcher, &hit, error))
			return failure_within(error, "%s:%zu", scan->path,
			                      excerpt->line + count_newlines(at, hit.line) + 1);
		if (!hit.line)
			break;
		if (scan->matches++ == 0)
			excerpt->room = results_room(scanner->results, scan->path);
		excerpt_pass(excerpt, at, hit.line);
		excerpt_match(excerpt, scanner->text, &hit);
	}
	/* Most files fit one window and have no match. Their lines are never counted. */
	if (!scanner->at_end || scan->matches > 0)
		excerpt_pass(excerpt, at, end);
	scanner->fresh = end - scanner->text;
	return true;
}

static void start(Scanner *scanner, struct scan *scan)
{
	if (scanner->capacity > USUAL_WINDOW)
		resize(scanner, USUAL_WINDOW);
	scanner->fresh = scanner->length = 0;
	scanner->at_end = false;
	slide(scanner, scan);

	scanner->text[scanner->length] = '\0';

	const char *first = text_skip_bom(scanner->text);

	if (first > scanner->text) {
		scanner->length -= first - scanner->text;
		memmove(scanner->text, first, scanner->length);
	}
}

static bool search_to_end(Scanner *scanner, struct scan *scan, struct excerpt *excerpt,
                          GError **error)
{
	while (search_window(scanner, scan, excerpt, error)) {
		if (scanner->at_end)
			return true;
		slide(scanner, scan);
	}
	return false;
}

bool scanner_scan(Scanner *scanner, struct scan *scan, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct excerpt excerpt = { out, scan->path, scanner->context };

	start(scanner, scan);
	scan->was_binary = !scan->even_if_binary &&
	                   memchr(scanner->text, 0, MIN(scanner->length, BINARY_PROBE));
	if (scan->was_binary)
		return true;

	bool done = search_to_end(scanner, scan, &excerpt, error);

	if (out->len > 0)
		results_add(scanner->results, scan->path, out->str);
	return done;
}
