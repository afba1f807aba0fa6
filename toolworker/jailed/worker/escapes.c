#include "toolworker/jailed/worker/escapes.h"

#include <stdbool.h>
#include <string.h>

enum {
	ESC = 0x1b,
	BEL = 0x07
};

/* ECMA-48, except that a line feed ends any sequence, so a stray ESC swallows little. */
static bool is_text(enum escape_state *state, unsigned char c)
{
	enum escape_state before = *state;

	if (c == ESC) {
		*state = IN_ESCAPE;
		return false;
	}
	if (before == IN_CONTROL_STRING && c != '\n') {
		*state = c == BEL ? IN_TEXT : before;
		return false;
	}
	if (before == IN_TEXT || c < 0x20 || c > 0x7e) {
		*state = IN_TEXT;
		return true;
	}
	if (before == IN_CONTROL_SEQUENCE)
		*state = c >= 0x40 ? IN_TEXT : before;
	else if (c == '[')
		*state = IN_CONTROL_SEQUENCE;
	else if (strchr("]PX^_", c))
		*state = IN_CONTROL_STRING;
	else if (c >= 0x30)
		*state = IN_TEXT;
	return false;
}

void escapes_strip(enum escape_state *state, GString *piece)
{
	size_t kept = 0;

	if (*state == IN_TEXT && !memchr(piece->str, ESC, piece->len))
		return;
	for (size_t i = 0; i < piece->len; i++)
		if (is_text(state, piece->str[i]))
			piece->str[kept++] = piece->str[i];
	g_string_truncate(piece, kept);
}
