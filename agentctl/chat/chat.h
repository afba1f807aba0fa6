/* The chat, as its commands see it. */
#pragma once

#include "agentctl/conversation.h"
#include "agentctl/terminal/editor.h"

struct chat {
	struct cli *cli;
	Conversation *conversation;
	Editor *editor;
	bool interactive;
	char *model;        /* that /model chose, or null */
	char *draft;        /* for the user to edit next, or null */
	unsigned messages;  /* read so far */
	unsigned warned_at; /* the message that was stopped by running jobs, or 0 */
	bool over;
};

/* `argument` is the rest of the line, and may be empty. */
typedef bool chat_handler(struct chat *chat, const char *argument, GError **error);

/* commands.c */
/* Runs the message as a command, or else sends it. */
bool chat_handle(struct chat *chat, const char *message, GError **error);
completer chat_complete;
bool chat_has_jobs(const struct chat *chat);
/* False, with a warning, the first time that it would end running jobs. */
bool chat_may_leave(struct chat *chat);
/* The number that `given` holds, or else that the user types, from 1 to `count`; 0 if there is
 * none, and then the error is set unless they chose nothing. */
size_t chat_choose(struct chat *chat, const char *given, const char *question, size_t count,
                   GError **error);

/* mentions.c */
/* Sends a prompt, with each file that it names as @PATH. */
chat_handler chat_send;
/* Runs a command in the jail, and tells the model. */
chat_handler chat_run;
/* What a word that begins with @ could become. */
char **chat_complete_path(const struct chat *chat, const char *word);

/* network.c */
chat_handler chat_allow, chat_publish;

/* rewind.c */
chat_handler chat_diff, chat_undo, chat_redo, chat_keep, chat_rewind;
