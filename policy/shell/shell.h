/* Works out which programs a bash command would start, and with what, without running anything. */
#pragma once

#include "common/error.h"

/* Stands in a word for text that only running the command would reveal. */
#define UNKNOWN "\1"

/* A growing list of borrowed strings that always ends in null. */
static inline GPtrArray *words_new(void)
{
	return g_ptr_array_new_null_terminated(8, NULL, true);
}

static inline void words_add(GPtrArray *words, const char *word)
{
	g_ptr_array_add(words, (void *)word);
}

static inline const char *const *words_in(const GPtrArray *words)
{
	return (const char *const *)words->pdata;
}

enum trait {
	TRAIT_FILTERED = 1 << 0,     /* find, with a test that picks some files out */
	TRAIT_SELF_FORKING = 1 << 1, /* a function that always starts itself in a new process */
};

struct flag {
	const char *name;  /* with its dashes; "-rf" gives "-rf", "-r" and "-f" */
	const char *value; /* may be null */
};

/* A wrapper and the command that it starts are two invocations. */
struct invocation {
	/* Without its folder, unless that is in the workspace: then "./" and its path there.
	 * A redirection that writes is the program ">", with the file as its operand. */
	const char *program;
	const char *const *words; /* as expanded, the program first */
	GArray *options;          /* of struct flag */
	GPtrArray *operands;
	const char *cwd;
	const char *unset; /* a variable that expanded to nothing in the words; may be null */
	unsigned traits;

	/* The programs whose output this one runs as code. */
	const char *const *sources;
	size_t source_count;
};

struct shell_visit {
	const char *workspace, *cwd, *home;
	void (*each)(const struct invocation *invocation, void *data);
	void *data;
	char **environment; /* may be null */
};

/* Calls `each` for every branch, taken or not. Fails if some of the command is too deep or too odd
 * to follow, after visiting what it can. */
bool shell_visit(const char *command, const struct shell_visit *visit, GError **error);

/* The absolute path without ".", ".." or repeated slashes; null if it cannot be known. */
char *shell_path(const char *word, const char *cwd);
