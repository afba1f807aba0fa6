/* The journal's copy of the audit log's last link. The log's writer cannot take it back, so it
 * shows a tail that was cut off, and a chain that was made anew. */
#pragma once

#include <sys/types.h>

#include "common/json.h"

/* {seq, hash}, or null if this user can read no journal entry that `writer` made about `log`. */
json_t *witness_find(const char *log, uid_t writer);
