#pragma once

#include "common/error.h"

/* Parses key-file text as editors save it. Errors begin with `name`. */
GKeyFile *keyfile_parse(const char *name, const char *text, size_t length, GError **error);
GKeyFile *keyfile_load(const char *path, GError **error);
