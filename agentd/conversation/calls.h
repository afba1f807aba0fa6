#pragma once

#include "agentd/conversation/conversation.h"

/* Gives each unanswered call its result, whatever happens meanwhile. Neighbouring calls that only
 * read run at once; any other runs alone. Fails if the toolworker or the store does. */
bool calls_run(Conversation *conversation, GError **error);
