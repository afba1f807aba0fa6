/* Calls, results and whole histories, as an ACP client sees them. */
#pragma once

#include "agentd/conversation/conversation.h"

/* The members of a tool_call, from a tool_use block. */
json_t *view_of_call(const Toolbox *toolbox, const json_t *use);
/* The members of the last tool_call_update, from a result as MCP gives it. */
json_t *view_of_result(const Toolbox *toolbox, const char *id, const json_t *result);

/* Sends the updates that would have shown the conversation so far. */
void view_replay(Conversation *conversation);
