/* Running a program from a runner, with stdout and stderr as one stream. */
#pragma once

#include <sys/resource.h>

#include "toolworker/jailed/worker/call.h"

enum {
	LONGEST_TIMEOUT = 24 * 60 * 60 /* seconds; a longer timeout or wait is lowered to this */
};

struct launch {
	const char *const *argv;
	char *const *environment;
	const char *cwd;
	/* What it reads from descriptor `input_fd`, unless null. Stdin is otherwise empty. */
	const char *input;
	int input_fd;
	bool on_terminal; /* only for a job; it then has no `input` */
};

/* Returns when the program does, even if what it started still holds its output open. Fails unless
 * the status is 0. On a timeout or a cancellation, all that it started is killed. */
bool command_run(struct call *call, const struct launch *launch, double seconds, GError **error);
/* Starts it as a job, and returns at once; or on a terminal, at its first prompt. */
bool command_run_in_background(struct call *call, const struct launch *launch, GError **error);
/* After the result has gone: reads the output until the last process has ended. */
void command_linger(struct command *command);

/* "exit status 3", or "killed by SIGSEGV". */
char *describe_status(int status);
/* A result's "usage". `before` is of what this runner had reaped when the command began. */
json_t *describe_usage(int status, const struct rusage *before, long peak_kib);
