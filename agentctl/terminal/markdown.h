/* Markdown as styled text. */
#pragma once

#include "agentctl/terminal/styled.h"

/* Appends whole rows, none wider than `columns`. */
void markdown_render(GString *out, const char *text, size_t length, int columns);

/* How much of a text that is still arriving is whole blocks, which the rest cannot change. */
size_t markdown_settled(const char *text);
