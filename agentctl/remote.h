/* --remote: a toolworker at the other end of a command's stdio, made to look like a socket. */
#pragma once

#include <glib.h>

/* Runs the command for each connection, with that as its stdin and stdout, until SIGTERM. Call it
 * in a process that leads its own group. */
G_NORETURN void remote_main(int listener, const char *command);
