/* What the two halves of the parser share: grammar.c reads commands, and words.c reads words.
 *
 * There is no separate lexer, because what a character means in shell depends on where the parser
 * is. The first error moves the parser to the end of its input, so every loop ends by itself and
 * no caller checks for failure. */
#pragma once

#include "policy/shell/tree.h"

struct parser {
	const char *at;
	GPtrArray *pool;
	const char *problem;
	unsigned depth;
	unsigned substitutions; /* how many are open */
	GQueue documents;       /* here-documents whose text begins after the next line feed */
};

#define parser_new(parser, type) ((type *)parser_keep(parser, g_new0(type, 1)))
void *parser_keep(struct parser *parser, void *memory);
void parser_fail(struct parser *parser, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Steps over `text` if it comes next. */
bool parser_take(struct parser *parser, const char *text);
/* Bounds recursion. If it returns true, decrement `depth` on the way out. */
bool parser_descend(struct parser *parser);
/* For text that bash reads a second time: backquotes and here-documents. */
struct parser parser_within(const struct parser *outer, const char *text);
void parser_finish(struct parser *inner, struct parser *outer);

struct node *parse_script(struct parser *parser);
/* After "$(": the commands, and the closing parenthesis. */
struct node *parse_substitution(struct parser *parser);
/* Spaces, joined lines and a comment. */
void parser_skip_blanks(struct parser *parser);
/* The same, and line feeds with the here-documents that follow them. */
void parser_skip_lines(struct parser *parser);

bool ends_word(char c);
/* Null if no word comes next. */
struct part *parse_word(struct parser *parser);
/* Null unless "((" comes next and opens arithmetic rather than two subshells. */
struct part *parse_arithmetic(struct parser *parser);
/* All that is left, as the text of a here-document. */
struct part *parse_document(struct parser *parser, bool expands);

/* Null if no redirection comes next. */
struct redirect *parse_redirect(struct parser *parser);
void parser_read_documents(struct parser *parser);
