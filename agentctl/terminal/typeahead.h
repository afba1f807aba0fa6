/* What the user types while a turn runs. It shows below the turn, and can be edited a little. */
#pragma once

#include "agentctl/terminal/styled.h"

struct typeahead {
	GString *unread; /* bytes that are not a whole key yet */
	GString *draft;
	bool pasting;
};

enum keystroke {
	KEY_NONE, /* there is no more to read */
	KEY_SEND, /* Enter, with the message in `draft` */
	KEY_ESCAPE,
};

/* Takes keys out of `unread` into `draft`, up to one that its owner must act on. */
enum keystroke typeahead_next(struct typeahead *typeahead);
/* Adds to `unread` what the terminal has. False once that has gone. */
bool typeahead_read(struct typeahead *typeahead, int terminal);
/* Appends rows for the live area. */
void typeahead_draw(const struct typeahead *typeahead, GString *rows);
