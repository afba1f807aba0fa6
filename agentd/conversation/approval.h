/* Carries a toolworker's question to the person behind the client, and the answer back. */
#pragma once

#include "agentd/conversation/toolbox.h"

/* Answers an elicitation/create, now or later. `call` is the one that waits for it, or null. */
void approval_seek(Toolbox *toolbox, struct call *call, json_t *id, const json_t *params);
/* Cancels the call's open question, if it has one. */
void approval_withdraw(struct call *call);
