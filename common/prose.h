/* Reading a file that a person wrote for the model, such as AGENTS.md. */
#pragma once

#include "common/error.h"

enum {
	PROSE_LIMIT = 64 << 10 /* a longer file is cut, with a notice */
};

/* With line feeds and no byte order mark. A longer file is cut, and then `cut` is set. */
char *prose_read(const char *path, bool *cut, GError **error);
