/* The APIs send things that they refuse to take back, and one such block in a history would spoil
 * every later request. So all that enters a history passes through here. */
#pragma once

#include "agentd/blocks.h"

/* The blocks worth keeping, which may be none. A call gets a new id if its own is missing,
 * malformed or among `used_ids`. */
json_t *tidy_reply(const json_t *content, bool with_calls, GHashTable *used_ids);
/* A tool_result block, from a result as MCP gives it. */
json_t *tidy_result(const char *id, const json_t *result);
/* A copy of the messages without images and thinking. */
json_t *tidy_plain(const json_t *messages);
