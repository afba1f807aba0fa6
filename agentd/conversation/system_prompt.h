/* What the model is told of its work: at first in the system prompt, and later in notes. */
#pragma once

#include "agentd/conversation/conversation.h"

/* Fixes the system prompt and the tool list. Thinking is signed over both, so this is only for a
 * history that holds no reply: a new one, or one that was just summarised. */
bool system_prompt_add(Conversation *conversation, GError **error);
/* Adds a note with the instructions that apply to this file, if the model has not had them. */
bool system_prompt_extend(Conversation *conversation, const char *path, GError **error);
