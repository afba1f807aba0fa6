/* A yes-or-no question to the person behind the client. A legacy client is sent a request. A modern
 * one gets the question as the reply to a request of its own, and repeats that with the answer. */
#pragma once

#include "toolworker/host/monitor/client.h"

enum answer {
	ANSWER_NONE,
	ANSWER_NO,
	ANSWER_YES,
	/* Only to a question with META_SCOPES. */
	ANSWER_FOR_CONVERSATION,
	ANSWER_ALWAYS,
};

/* `how` says how a yes was given: "prompt", "remembered" or "--yes". The question has been freed.
 */
typedef void answer_handler(void *context, enum answer answer, const char *how);

typedef struct Question Question;

/* Takes over `meta`. Null if there is nobody to ask. `during` must outlive the question; its id is
 * null for as long as a modern client is away. */
Question *question_ask(struct client *client, struct request *during, const char *message,
                       json_t *meta, answer_handler *handler, void *context);
/* Frees it, and calls no handler. */
void question_withdraw(Question *question);

/* For a repeated request, which is refused unless a question waits for it. */
void questions_resume(struct client *client, json_t *id, json_t *params);
/* Gives up on the oldest that a modern client never came back for, if there is one. */
bool questions_drop_oldest(struct client *client);
