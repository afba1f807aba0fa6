/* Runs through text on vector instructions. */
#pragma once

#include <stddef.h>

size_t count_newlines(const char *text, const char *end);

/* Where a literal of at least one byte first occurs, or `end`. */
const char *seek_literal(const char *text, const char *end, const char *literal, size_t length);
