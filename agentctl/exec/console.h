/* The user's terminal, relayed to and from one in the jail.
 *
 * It is left in its usual mode, and passes whole lines, until the program changes the mode of its
 * own. So a pager further down the pipeline keeps its keys, Ctrl-C reaches the whole job, and a
 * program can run in the background. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

typedef struct Console Console;

/* Null if the user has no terminal. */
Console *console_open(void);
/* Whether this descriptor of ours is that terminal. `console` may be null. */
bool console_is(const Console *console, int fd);
/* Takes the master of the jail's terminal, gives it the size and the mode, and starts to relay. */
bool console_connect(Console *console, sd_event *loop, int master, GError **error);
/* Shows the last output, and puts the terminal back as it was. */
void console_free(Console *console);

/* At SIGWINCH and SIGCONT. */
void console_refresh(Console *console);
/* For Ctrl-C, Ctrl-\ and Ctrl-Z: signals the foreground of the jail's terminal. */
bool console_signal(Console *console, int signal);
/* Whether every key goes to the program, so that those three signal nobody out here. */
bool console_is_raw(const Console *console);

/* Between these the terminal is as usual, and the program can neither write to it nor read it. */
void console_suspend(Console *console);
void console_resume(Console *console);
/* The same for a question, which gets a screen to itself if the program draws on one. */
void console_begin_question(Console *console);
void console_end_question(Console *console);
