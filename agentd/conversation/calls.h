#pragma once

#include "agentd/conversation/conversation.h"

/* Gives each unanswered call its result, whatever happens meanwhile. Neighbouring calls that only
 * read run at once; any other runs alone. Fails if the toolworker or the store does. */
bool calls_run(Conversation *conversation, GError **error);
/* A call that the user makes, in the conversation's jail. The client sees it, and the history does
 * not. Returns the result as MCP gives it. */
json_t *calls_run_for_user(Conversation *conversation, const char *name, json_t *arguments,
                           GError **error);
