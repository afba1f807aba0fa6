/* Searches files of any size, one after another, through one bounded buffer. */
#pragma once

#include "toolworker/jailed/search/matcher.h"
#include "toolworker/jailed/search/results.h"

typedef struct Scanner Scanner;

/* Serves one thread, and files what it finds in `results`. */
Scanner *scanner_new(const Regex *regex, size_t context, Results *results);
void scanner_free(Scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanner, scanner_free)

struct scan {
	int fd;
	const char *path; /* as it is to be shown */
	bool even_if_binary;

	/* The rest starts as zero. */
	size_t matches;  /* lines, shown or not */
	bool was_binary; /* and so was not searched */
	bool was_split;  /* a line was too long for the buffer, and was searched in pieces */
	int read_error;
};

/* Fails only if the pattern does; what was found up to that line is kept. */
bool scanner_scan(Scanner *scanner, struct scan *scan, GError **error);
