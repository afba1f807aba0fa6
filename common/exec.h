/* What agentctl and the jail say to each other while `agentctl exec` runs a program. They have a
 * socket of their own for it, on which each message is one byte. No descriptor goes into the jail.
 */
#pragma once

#include "common/json.h"

#define METHOD_EXEC "agentd/exec"
/* To the client: here is that socket; and an audit record of what the program did. */
#define METHOD_EXEC_SOCKET "notifications/agentd/exec_socket"
#define METHOD_EXEC_RECORD "notifications/agentd/exec_record"

/* In its result: {exit_status}, {signal}, or {errno} if the program could not be started. */
#define META_STATUS "agentd/status"

/* Where each of the program's stdin, stdout and stderr leads, as a request names it. */
#define STREAM_PIPE "pipe"
#define STREAM_TERMINAL "terminal"
#define STREAM_STDOUT "stdout" /* for stderr, so that the two keep their order */

enum {
	STREAMS = 3
};

/* From the jail. A byte below STREAMS comes with the other end of that stream's pipe. */
enum exec_news {
	EXEC_TERMINAL = 'T', /* with the master of its terminal */
	EXEC_UNREAD = 'U',   /* with the program's own end of stdin, to count what it leaves */
	EXEC_READY = 'R',    /* there are no more descriptors */
	EXEC_STOPPED = 'S',
};

/* From agentctl. Any later byte is a signal for the program. */
enum {
	EXEC_START = 0,
	EXEC_TO_GROUP = 0x80, /* added to a signal: for its whole process group */
};

/* A word of a command line may hold any bytes: it is a string, or else {base64}. */
json_t *exec_word_new(const char *bytes);
/* Null if it is neither, or holds a NUL. */
char *exec_word_bytes(const json_t *word);
