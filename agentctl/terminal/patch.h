/* Changed files as a unified diff, in the dialect that git and patch read. */
#pragma once

#include "common/json.h"

/* `file` is one of those that METHOD_DIFF gives. A terminal gets colour, and control characters
 * spelled out; a pipe or a file gets the bytes themselves, so that the patch applies. */
void patch_print(const json_t *file);
