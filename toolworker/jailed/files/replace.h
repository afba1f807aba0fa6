/* Finding and replacing literal text, in bytes of which nothing else may change. */
#pragma once

#include "toolworker/tool.h"

/* Where a match begins and ends in the text. */
struct span {
	size_t start, end;
};

/* Up to `most` matches. Unless `wanted` has a CR of its own, its LFs match CRLF too. */
GArray *find_spans(const GString *text, arg_bytes wanted, bool may_overlap, size_t most);
/* A line that `replacement` adds takes the ending of the line that it lands in. Null if the result
 * would be longer than `limit`. */
GString *replace_spans(const GString *text, const GArray *spans, arg_bytes replacement,
                       size_t limit);
