/* The top level of a message that cannot be parsed whole, because it is too long or because jansson
 * refuses something inside it. That is enough to answer under the message's own id. */
#pragma once

#include <stdbool.h>

#include "common/json.h"

struct envelope {
	char outline[512]; /* the message, with every nested value emptied */
	size_t length;
	size_t depth;
	size_t values; /* at any depth; an empty array or object counts twice */
	bool in_string;
	bool escaped;
};

/* Start from a zeroed envelope, and feed it the message in pieces of any size. */
void envelope_feed(struct envelope *envelope, const char *bytes, size_t length);
/* Null if even the top level is not JSON. */
json_t *envelope_parse(const struct envelope *envelope);
