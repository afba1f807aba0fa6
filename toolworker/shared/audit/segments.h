/* The log's files: 00000001.jsonl and up, in the audit folder. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* The numbers of those that exist, as int64_t, in order. */
GArray *segments_list(int folder, GError **error);
char *segment_name(int64_t number);
/* With open()'s flags; -1 and errno on failure. */
int segment_open(int folder, int64_t number, int flags);

/* While a connection lasts, its monitor holds a lock on the byte of the folder that its id numbers.
 * The kernel lets go however that ends. */
void connection_lock(int folder, const char *id);
bool connection_is_open(int folder, const char *id);
