/* The fewest lines to remove and add that turn one text into another. */
#pragma once

#include <glib.h>

struct edit {
	char sign;        /* '-', '+' or ' ' */
	const char *line; /* in one of the texts */
	size_t length;    /* with its line feed, if it has one */
};

/* An array of struct edit, which holds every line of both. Texts that differ in thousands of lines
 * get a longer script than they need. */
GArray *edits_between(const char *old_text, const char *new_text);
