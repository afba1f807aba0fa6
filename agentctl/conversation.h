/* The ACP client: one conversation with agentd, on a connection of its own. */
#pragma once

#include "agentctl/cli.h"
#include "agentctl/steering.h"

typedef struct Conversation Conversation;

enum audience {
	FOR_A_SCRIPT, /* one event a line, as JSON */
	FOR_A_PERSON, /* a transcript */
	FOR_A_CHAT, /* the same, starting with what a resumed conversation holds; and it reads keys
	             */
};

/* A new conversation, unless the command line names one to resume. */
Conversation *conversation_open(const struct cli *cli, enum audience audience, GError **error);
void conversation_free(Conversation *conversation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_free)

const char *conversation_workspace(const Conversation *conversation);
const char *conversation_id(const Conversation *conversation);
Steering *conversation_steering(const Conversation *conversation);
/* One of agentd's methods that shows nothing. Takes `params`, which may be null, and adds the id.
 */
json_t *conversation_request(Conversation *conversation, const char *method, json_t *params,
                             GError **error);
/* Shows what agentd has said unasked, and returns a descriptor that is readable when there is more.
 */
int conversation_listen(Conversation *conversation);
bool conversation_is_planning(const Conversation *conversation);
bool conversation_set_planning(Conversation *conversation, bool on, GError **error);
/* Gives the model a fact, which it reads with the next prompt. */
bool conversation_note(Conversation *conversation, const char *text, GError **error);

/* Runs one turn, and fails unless the model finished it. Ctrl-C cancels the turn; a second one
 * stops waiting for that. */
bool conversation_prompt(Conversation *conversation, const char *prompt, size_t length,
                         GError **error);
/* The same for a prompt of ACP's blocks, which it takes. */
bool conversation_send(Conversation *conversation, json_t *blocks, GError **error);
/* The same for a turn in which the model summarises the conversation. `focus` may be null. */
bool conversation_compact(Conversation *conversation, const char *focus, GError **error);
/* Runs a tool in the conversation's jail, and shows that. Takes `arguments`; returns MCP's result.
 */
json_t *conversation_call(Conversation *conversation, const char *tool, json_t *arguments,
                          GError **error);
/* False once agentd has gone, or a turn was left unfinished. */
bool conversation_can_go_on(const Conversation *conversation);
