#pragma once

#include <glib.h>
#include <stdbool.h>

/* Strings of which every match of `pattern`, a valid PCRE2 expression, holds at least one. Null
 * if none are known. Sets `*caseless` if the pattern may ignore case of its own accord. */
GPtrArray *required_literals(const char *pattern, bool *caseless);
