#pragma once

#include "common/error.h"

/* Refuses a file of settings that would not mean what its author sees. Errors begin "NAME:LINE: ".
 */
bool keyfile_check_text(const char *name, const char *text, size_t length, GError **error);

/* Parses key-file text as editors save it. Errors begin with `name`. */
GKeyFile *keyfile_parse(const char *name, const char *text, size_t length, GError **error);
GKeyFile *keyfile_load(const char *path, GError **error);
