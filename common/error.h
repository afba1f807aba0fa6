/* A failure is `false` and a sentence, written for whoever must act on it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The code of an error in this domain is an errno value, or 0 if there is none. */
#define FAILURE g_quark_from_static_string("agentd-failure")

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2, /* bad usage or configuration */
	EXIT_INTERRUPTED = 130,
};

/* Sets the error to the sentence. */
#define failure(error, ...) (set_failure(error, 0, __VA_ARGS__), failed())
/* The same, followed by ": " and the text of errno. */
#define failure_errno(error, ...) (set_failure_errno(error, __VA_ARGS__), failed())
/* Puts the words and ": " in front of an error that is already set. */
#define failure_within(error, ...) (prefix_failure(error, __VA_ARGS__), failed())

/* Inline, so that compilers and analysers see that the macros above are false. */
static inline bool failed(void)
{
	return false;
}

void set_failure(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void set_failure_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
void prefix_failure(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Writes "program: sentence" to stderr as one line, with control characters spelled out. A daemon's
 * journal takes it as an error. */
void report(const char *format, ...) G_GNUC_PRINTF(1, 2);
