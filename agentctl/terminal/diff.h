#pragma once

#include "agentctl/terminal/styled.h"

/* Appends the lines that differ, in colour, with a line of context. A long diff is cut short. */
void diff_render(GString *out, const char *old_text, const char *new_text, int columns);
