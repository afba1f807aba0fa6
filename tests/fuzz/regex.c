/* The input is a pattern, a line feed, and a text to search. We read the pattern ourselves, for
 * strings that a match must hold. */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/jailed/search/matcher.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *feed = memchr(data, '\n', size);
	g_autofree char *pattern = feed ? input_text(data, feed - data) : NULL;
	g_autoptr(Regex) regex = pattern && g_utf8_validate(pattern, -1, NULL)
	                                 ? regex_new(pattern, size % 2, NULL)
	                                 : NULL;

	if (!regex)
		return 0;

	g_autoptr(Matcher) matcher = matcher_new(regex);
	const char *at = (const char *)feed + 1, *end = (const char *)data + size;
	struct hit hit;

	matcher_start(matcher, at, end);
	for (; matcher_next(matcher, &hit, NULL) && hit.line; at = hit.next_line)
		assert(at <= hit.line && hit.line <= hit.match && hit.match <= hit.next_line &&
		       hit.line < hit.next_line && hit.next_line <= end);
	return 0;
}
