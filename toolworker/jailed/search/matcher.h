/* Finds the lines of a text that a regular expression matches. Each line is matched alone, without
 * its line feed, and without the carriage return before that unless the pattern has `\r`. */
#pragma once

#include "common/error.h"

/* A compiled pattern, which threads may share. */
typedef struct Regex Regex;

Regex *regex_new(const char *pattern, bool ignore_case, GError **error);
void regex_free(Regex *regex);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Regex, regex_free)

/* One thread's use of a Regex, which must outlive it. */
typedef struct Matcher Matcher;

Matcher *matcher_new(const Regex *regex);
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)

struct hit {
	const char *line;
	const char *next_line;
	const char *match; /* where the first one in the line begins */
};

/* Sets the text to search, which begins at the start of a line and need not be UTF-8. */
void matcher_start(Matcher *matcher, const char *text, const char *end);
/* Finds the next line that matches; `hit->line` is null if there is none. Fails on a line where
 * the pattern takes too long, which is then in `hit->line`. */
bool matcher_next(Matcher *matcher, struct hit *hit, GError **error);
