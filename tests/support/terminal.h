/* A program on a pseudo-terminal, and enough of an emulator to know what its user would see. */
#pragma once

#include "tests/support/scratch.h"

typedef struct {
	pid_t pid;
	int master;
	int columns;
	GString *raw;    /* all that the program wrote */
	size_t emulated; /* how much of that is on the screen */
	GPtrArray *rows; /* of arrays of characters; nothing scrolls away */
	int row, column;
} Terminal;

#define CTRL_C "\003"
#define CTRL_D "\004"
#define UP "\033[A"
#define PASTED(text) "\033[200~" text "\033[201~"

Terminal *terminal_start(Scratch *scratch, int columns, const char *const *argv);
void terminal_free(Terminal *terminal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Terminal, terminal_free)

void terminal_type(Terminal *terminal, const char *keys);
/* The rows, without their trailing spaces. The text lasts until the teardown. */
const char *terminal_screen(const Terminal *terminal);
/* Reads until the screen holds `text`, and fails the test if it never does. */
void terminal_expect(Terminal *terminal, const char *text);
/* The same, until `text` is the last thing on the screen. */
void terminal_expect_last(Terminal *terminal, const char *text);
/* Waits for the program to write anything more. */
void terminal_expect_output(Terminal *terminal);
/* Reads until the program ends, and returns its status as in struct run. */
int terminal_finish(Terminal *terminal);
