/* The journal's copies of a log's records, which the service that wrote the log cannot change. */
#pragma once

#include <sys/types.h>

#include "common/json.h"

/* The `seq` and `hash` of the last record of each unbroken chain in the journal, newest first. A
 * hash vouches for all before it, so normally there is one. A log that was altered and then written
 * to again has two. Empty if this user can read none. */
json_t *journal_anchors(const char *log, uid_t writer);
