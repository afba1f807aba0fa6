#pragma once

#include "agentd/conversation/conversation.h"

/* Fixes the system prompt and the tool list. Thinking is signed over both, so this is only for a
 * history that holds no reply: a new one, or one that was just summarised. */
bool system_prompt_add(Conversation *conversation, GError **error);
