/* The ACP client: one conversation with agentd, on a connection of its own. */
#pragma once

#include "agentctl/cli.h"

typedef struct Conversation Conversation;

enum audience {
	FOR_A_SCRIPT, /* one event a line, as JSON */
	FOR_A_PERSON, /* a transcript */
	FOR_A_CHAT,   /* the same, starting with what a resumed conversation already holds */
};

/* A new conversation, unless the command line names one to resume. */
Conversation *conversation_open(const struct cli *cli, enum audience audience, GError **error);
void conversation_free(Conversation *conversation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_free)

const char *conversation_workspace(const Conversation *conversation);
const char *conversation_id(const Conversation *conversation);
/* Gives the model a fact, which it reads with the next prompt. */
bool conversation_note(Conversation *conversation, const char *text, GError **error);

/* Runs one turn, and fails unless the model finished it. Ctrl-C cancels the turn; a second one
 * stops waiting for that. */
bool conversation_prompt(Conversation *conversation, const char *prompt, size_t length,
                         GError **error);
/* The same for a turn in which the model summarises the conversation. */
bool conversation_compact(Conversation *conversation, GError **error);
/* False once agentd has gone, or a turn was left unfinished. */
bool conversation_can_go_on(const Conversation *conversation);
