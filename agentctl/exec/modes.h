/* The modes that a program's output has put the user's terminal in, such as the alternate screen or
 * mouse reports, so that they can be switched off and on again. It keeps no picture of the screen.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct modes {
	enum {
		MODES_IN_TEXT,
		MODES_IN_ESCAPE,
		MODES_IN_SEQUENCE,
		MODES_IN_STRING
	} state;
	char sequence[64]; /* what has followed ESC [ or ESC ] */

	unsigned changed; /* a bit for each private mode that is not as usual */
	int screen;       /* the mode that chose the alternate screen, or 0 */
	bool keypad, styled;
	bool recoloured; /* the palette, or the colour of the text or the background */
	int cursor_shape, other_keys;
	int keyboards, keyboard_flags; /* pushed, in kitty's protocol */
	int top, bottom;               /* of the scrolling region, or 0 */
	bool asked; /* it has asked the terminal something, which may yet reply */
};

void modes_follow(struct modes *modes, const char *bytes, size_t length);
/* What leaves the terminal as usual, and what then brings it back. Empty if there is no need. */
char *modes_undo(const struct modes *modes);
char *modes_redo(const struct modes *modes);
