/* Takes terminal escape sequences out of a stream, wherever its pieces are cut. */
#pragma once

#include <glib.h>

enum escape_state {
	IN_TEXT,
	IN_ESCAPE,
	IN_CONTROL_SEQUENCE,
	IN_CONTROL_STRING
};

/* Works in place. `state` starts as IN_TEXT. */
void escapes_strip(enum escape_state *state, GString *piece);
