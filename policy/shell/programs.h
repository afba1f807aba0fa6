/* How programs read their arguments, for those where it matters. */
#pragma once

#include "policy/shell/shell.h"

enum role {
	ROLE_PLAIN,
	ROLE_WRAPPER,     /* its operands are a command */
	ROLE_XARGS,       /* the same, with more words from its input */
	ROLE_EVAL,        /* its operands, joined, are shell code */
	ROLE_TRAP,        /* its first operand is shell code, for later */
	ROLE_SHELL,       /* runs shell code from -c, a file or its input */
	ROLE_INTERPRETER, /* the same in another language, which we do not read */
	ROLE_FIND,
	ROLE_KILL, /* only its first word can be an option */
};

/* Lists of options are separated by spaces. */
struct program {
	const char *name;
	enum role role;
	const char *valued;  /* the options that take a value */
	const char *code;    /* those of them whose value is code */
	const char *folder;  /* those of them whose value is where the command runs */
	const char *inert;   /* the options with which it runs nothing */
	size_t own_operands; /* how many come before a wrapper's command */
};

/* Never null: an unlisted program is plain. */
const struct program *program_find(const char *name);

/* Fills in the options and operands from the words. Names of options are kept in `text`. */
void program_read_arguments(const struct program *program, struct invocation *invocation,
                            GStringChunk *text);

/* The first option given that is among `names`, which may be null; null if there is none. */
const struct flag *option_among(const struct invocation *invocation, const char *names);
