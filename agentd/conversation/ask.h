/* Asking the model for its next reply. A history that the API rejects would be rejected for good,
 * so it is mended where it can be. */
#pragma once

#include "agentd/conversation/conversation.h"

Reply *ask_for_reply(Conversation *conversation, GError **error);
