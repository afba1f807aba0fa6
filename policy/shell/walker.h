/* What the parts of the walker share. It goes through the tree as bash would, keeping track of
 * what can be known without running anything. */
#pragma once

#include "policy/shell/bindings.h"
#include "policy/shell/shell.h"
#include "policy/shell/tree.h"

/* The shell option, kept as a variable that no command can name. */
#define DOTGLOB "-dotglob"

/* A stretch of the walker's `started`. */
struct span {
	size_t from, to;
};

struct stream {
	const char *text; /* null if unknown */
	struct span writers;
};

/* What a subshell inherits and cannot change for its parent, besides the bindings. */
struct context {
	struct stream input;
	const char *const *arguments; /* $1 and on; null if unknown */
	const char *certainly_in;     /* the function being defined, until its first condition */
	bool forked;                  /* since that function began */
	bool unset_is_unknown;        /* and not empty: after "set -u", or in a definition */

	/* From expanding the words of the command in hand. */
	struct span substituted;
	const char *unset;
};

struct walker {
	const struct shell_visit *visit;
	GPtrArray *pool;    /* the trees */
	GStringChunk *text; /* every string */
	GPtrArray *started; /* the name of each program so far */
	struct bindings variables, functions;
	struct context context;

	size_t work, most_work;
	unsigned depth;
	const char *problem; /* the first */
};

struct subshell {
	struct context context;
	size_t variables, functions;
};

/* walker.c */
void walker_doubt(struct walker *walker, const char *problem);
/* Counts work, in bytes handled. False once there has been too much. */
bool walker_spend(struct walker *walker, size_t work);
/* Whether there is room to go through code a second time, with better knowledge. */
bool walker_can_repeat(const struct walker *walker);
/* Bounds recursion. If it returns true, decrement `depth` on the way out. */
bool walker_descend(struct walker *walker);
/* These three return a copy that lasts for the walk, and count it as work. */
const char *walker_keep(struct walker *walker, const char *text);
const char *walker_keep_part(struct walker *walker, const char *text, size_t length);
const char *walker_join(struct walker *walker, const char *const *words, const char *separator);
struct subshell subshell_enter(struct walker *walker);
void subshell_leave(struct walker *walker, const struct subshell *subshell);
/* Null if it is not set. The working folder is the variable PWD. */
const char *variable_get(const struct walker *walker, const char *name);
void variable_set(struct walker *walker, const char *name, const char *value);
/* If `word` is NAME=VALUE, or another form of assignment, makes it. */
bool variable_assign(struct walker *walker, const char *word);

/* The functions below that return a string return the command's output, or null if unknown. */

/* walk.c */
const char *walk_node(struct walker *walker, const struct node *node);
const char *walk_subshell(struct walker *walker, const struct node *node);
void walk_code(struct walker *walker, const char *code);

/* expand.c */
void expand_to_words(struct walker *walker, const struct part *parts, GPtrArray *words);
/* Without splitting, as in an assignment. */
const char *expand_to_text(struct walker *walker, const struct part *parts);

/* invoke.c: `words` are expanded and end in null. */
const char *walk_program(struct walker *walker, const char *const *words);
/* Shows the invocation to the visitor. */
void walker_announce(struct walker *walker, struct invocation *invocation);
/* The same for what is not a program: all words after the first are operands. */
void walker_announce_alone(struct walker *walker, const char *const *words, unsigned traits);

/* builtins.c */
const char *walk_builtin(struct walker *walker, const struct invocation *invocation);
void walker_change_folder(struct walker *walker, const char *folder);
/* A script that tests a variable has thought about its being empty. */
void walker_assume_checked(struct walker *walker);

/* find.c */
const char *walk_find(struct walker *walker, struct invocation *find);

/* xargs.c */
void walk_xargs(struct walker *walker, const struct invocation *xargs);
/* Once for each item, which takes the place of `placeholder` in the words. */
void walk_for_each(struct walker *walker, const char *const *words, const char *placeholder,
                   const char *const *items);
