/* Bash's syntax as a tree, keeping only what bears on which commands run, and with what. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum part_kind {
	PART_TEXT,
	PART_PARAMETER, /* $text, or ${text OPERATOR inner} */
	PART_COMMAND,   /* $(body), `body` */
	PART_PROCESS,   /* <(body), >(body) */
	PART_COMPUTED,  /* $((inner)), an array: no value is followed, but `inner` may run things */
};

struct part {
	enum part_kind kind;
	bool quoted;
	char operation;   /* of a parameter: one of "-=?+%", '*' for any other, or 0 */
	const char *text; /* not terminated */
	size_t length;
	struct part *inner;
	struct node *body;
	struct part *next;
};

struct word {
	struct part *parts;
	struct word *next;
};

enum redirect_kind {
	REDIRECT_READ,
	REDIRECT_WRITE,
	REDIRECT_TEXT, /* a here-document or here-string: `target` is the text */
};

struct redirect {
	enum redirect_kind kind;
	struct part *target;
	struct redirect *next;
};

enum node_kind {
	NODE_SIMPLE,     /* words */
	NODE_TEST,       /* words that are expanded but not run: [[ ]], (( )), case patterns */
	NODE_SEQUENCE,   /* children, in turn */
	NODE_AND_OR,     /* children, of which only the first is sure to run */
	NODE_CHOICE,     /* at most one of the children */
	NODE_PIPELINE,   /* children */
	NODE_SUBSHELL,   /* one child */
	NODE_BACKGROUND, /* one child */
	NODE_FOR,        /* words: the variable, then its values; one child */
	NODE_FUNCTION,   /* one word, the name; one child */
};

struct node {
	enum node_kind kind;
	struct word *words;
	struct redirect *redirects;
	struct node *children;
	struct node *next;
};

/* The tree points into `text`, and its memory is added to `pool`, an array that frees with g_free.
 * A syntax error sets `*problem`; the tree then holds what could be read, since bash would run
 * the lines before the error. */
struct node *shell_parse(const char *text, GPtrArray *pool, const char **problem);

/* The length of the variable name that `text` begins with; 0 if there is none. */
size_t shell_name_length(const char *text);
