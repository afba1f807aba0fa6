/* Raw lines to and from a server, for messages that no well-behaved client would send. */
#pragma once

#include "tests/support/scratch.h"

/* Starts `toolworker --stdio`, with more flags unless null, and returns the socket to it. */
int wire_start(Scratch *scratch, const char *const *flags, pid_t *server);
/* Single quotes in `line` are sent as double ones. */
void wire_send(int socket, const char *line);
/* The next line, until the teardown, with double quotes turned into single ones; "" at the end. */
const char *wire_receive(int socket);
const char *wire_ask(int socket, const char *line);
