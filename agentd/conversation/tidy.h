/* The APIs send things that they refuse to take back, and one such block in a history would spoil
 * every later request. So all that enters a history passes through here. */
#pragma once

#include "agentd/blocks.h"

/* The blocks worth keeping, which may be none. A call gets a new id if its own is missing,
 * malformed or among `used_ids`. */
json_t *tidy_reply(const json_t *content, bool with_calls, GHashTable *used_ids);
/* The tool_result block for a tool_use, from a result as MCP gives it. */
json_t *tidy_result(const json_t *use, const json_t *result);

/* In a message, or in a block. */
size_t count_images(const json_t *holder);
/* A copy of the messages, without what a `plain` entry of the history leaves out. */
json_t *tidy_plain(const json_t *messages, const json_t *entry);
