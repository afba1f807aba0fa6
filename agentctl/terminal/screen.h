/* All that agentctl writes. Below what has been printed, a terminal has a live area: rows that are
 * redrawn in place, such as a spinner. Every text here is styled text. */
#pragma once

#include <stdio.h>

#include "agentctl/terminal/styled.h"
#include "common/error.h"
#include "common/json.h"

void screen_print(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, as a paragraph wrapped to the window. */
void screen_say(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* To stdout as it is, which is only for when that is no terminal. */
void screen_print_raw_line(const char *line);
/* One line on stdout, in ASCII. */
void screen_print_json(const json_t *value);
/* Fails if some of stdout was lost. */
bool screen_all_written(GError **error);

/* UNLIMITED unless the stream is a terminal. */
int screen_columns(FILE *stream);

bool screen_is_live(void);
/* Replaces the live area, if there is one. Typing is not echoed until screen_release(). */
void screen_show(const char *rows);
void screen_release(void);
/* While this is on and a live area shows, each key can be read as it is typed. */
void screen_want_keys(bool on);
/* Once asked to, a terminal brackets pasted text, so that its line feeds do not send it. */
void screen_mark_pastes(bool on);
#define PASTE_BEGINS "\033[200~"
#define PASTE_ENDS "\033[201~"

void screen_ring(void);
void screen_clear(void);
