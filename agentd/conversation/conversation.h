/* An open conversation: its history, its model and its tools. It belongs to one thread. */
#pragma once

#include "agentd/conversation/history.h"
#include "agentd/conversation/toolbox.h"
#include "agentd/model/model.h"

typedef struct {
	const Settings *settings;
	struct caller *caller;
	Model *model;
	Toolbox *toolbox;
	History *history;
	struct usage spent; /* on the request being served */
	struct usage total; /* since it was opened */
	json_t *visited;    /* folders whose instructions have been looked for, as keys */
	unsigned own_calls; /* that the user has made */
} Conversation;

/* Its id and its owner are the caller's. */
Conversation *conversation_create(const Settings *settings, Store *store, struct caller *caller,
                                  const char *cwd, GError **error);
/* Takes the record, even when it fails. `cwd`, unless null, must be in the record's workspace. */
Conversation *conversation_resume(const Settings *settings, Record *taken, struct caller *caller,
                                  const char *cwd, GError **error);
void conversation_free(Conversation *conversation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_free)

/* The latest, for the ledger. */
struct turn conversation_turn(const Conversation *conversation);
/* Fails if the user has reached agent.tokens_per_day. */
bool conversation_may_spend(const Conversation *conversation, GError **error);
/* Asks the model, and counts the cost. A reply that filled the window is MODEL_TOO_LONG. */
Reply *conversation_ask(Conversation *conversation, const struct request *request, GError **error);
