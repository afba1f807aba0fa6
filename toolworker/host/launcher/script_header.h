/* The comment at the top of a script, which declares it as a tool:
 *
 *     #!/bin/sh
 *     # Show the first lines of a file.
 *     # @arg path string: The file.
 *     # @arg count integer = 10: How many lines.
 *     # @arg note string optional: Printed first.
 *     # @read-only
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* Returns {description, schema, read_only}. An error begins "LINE: ". */
json_t *header_parse(const char *text, GError **error);
