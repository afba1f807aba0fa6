/* Puts a summary in place of a conversation's messages. What they said stays in the store. */
#pragma once

#include "agentd/conversation/conversation.h"

enum occasion {
	BETWEEN_TURNS,
	DURING_TURN, /* so the model must also be told what it is working on */
	LAST_RESORT, /* during a turn too, but even the prompt is only summarised */
};

bool compaction_is_due(const Conversation *conversation);
/* `focus` is what the user wants of the summary, or null. */
bool compact(Conversation *conversation, enum occasion occasion, const char *focus, GError **error);
