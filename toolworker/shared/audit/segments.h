/* The log's files: 00000001.jsonl and up, in the audit folder. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* The numbers of those that exist, as int64_t, in order. */
GArray *segments_list(int folder, GError **error);
char *segment_name(int64_t number);
/* With open()'s flags; -1 and errno on failure. */
int segment_open(int folder, int64_t number, int flags);
