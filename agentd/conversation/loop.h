/* The loop: ask the model, run its calls, and again, until it has no more to call. */
#pragma once

#include "agentd/conversation/conversation.h"

/* Answers a prompt, given as blocks. Returns ACP's stop reason. */
const char *loop_run(Conversation *conversation, json_t *prompt, GError **error);
