/* Reads the user's messages: with editing and history at a terminal, else a line at a time. */
#pragma once

#include <glib.h>

typedef struct Editor Editor;

/* The history is kept in `state_dir`, if that can be written. */
Editor *editor_new(const char *state_dir);
void editor_free(Editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Editor, editor_free)

/* Null at the end of the input; empty if Ctrl-C dropped what had been typed. */
char *editor_read(Editor *editor);
