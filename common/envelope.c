#include "common/envelope.h"

void envelope_feed(struct envelope *envelope, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		char c = bytes[i];
		size_t depth_before = envelope->depth;

		if (envelope->escaped)
			envelope->escaped = false;
		else if (c == '"')
			envelope->in_string = !envelope->in_string;
		else if (envelope->in_string)
			envelope->escaped = c == '\\';
		else if (c == '{' || c == '[')
			envelope->depth++;
		else if ((c == '}' || c == ']') && envelope->depth > 0)
			envelope->depth--;

		envelope->values += !envelope->in_string && (c == ',' || c == '[' || c == '{');
		if (MIN(depth_before, envelope->depth) <= 1 &&
		    envelope->length < sizeof envelope->outline)
			envelope->outline[envelope->length++] = c;
	}
}

json_t *envelope_parse(const struct envelope *envelope)
{
	return json_loadb(envelope->outline, envelope->length, 0, NULL);
}
