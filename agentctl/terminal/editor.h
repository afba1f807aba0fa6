/* Reads the user's messages: with editing and history at a terminal, else a line at a time. */
#pragma once

#include <glib.h>

typedef struct Editor Editor;

/* Given the text before the cursor, returns all that its last word could become, and where that
 * word begins. A tab and some help may follow each. Null if it is not a word to complete. */
typedef char **completer(void *context, const char *text, size_t *start);

/* The history is kept in `state_dir`, if that can be written. */
Editor *editor_new(const char *state_dir, completer *complete, void *context);
void editor_free(Editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Editor, editor_free)

/* For the next editor_read(): if `fd` becomes readable first, that returns an empty message. */
void editor_wake_for(Editor *editor, int fd);
/* What had been typed when that happened, or when a key stood for a command; or null. */
char *editor_take_unfinished(Editor *editor);

/* Null at the end of the input; empty if Ctrl-C dropped what had been typed. `draft`, unless null,
 * is there already. */
char *editor_read(Editor *editor, const char *prompt, const char *draft);
/* The same for the answer to a question, which is not kept in the history. */
char *editor_ask(Editor *editor, const char *question);
