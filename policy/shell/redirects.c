/* Redirections, and the here-documents that some of them promise. */
#include <string.h>

#include "policy/shell/parser.h"

struct document {
	struct redirect *redirect;
	const char *delimiter;
	bool strips_tabs;
	bool expands;
};

/* Each comes before any that it begins with. */
static const struct redirector {
	const char *text;
	enum redirect_kind kind;
	bool opens_document;
} redirectors[] = {
	{ "<<<", REDIRECT_TEXT },  { "<<-", REDIRECT_TEXT, true }, { "<<", REDIRECT_TEXT, true },
	{ "<&", REDIRECT_READ },   { "<>", REDIRECT_WRITE },       { "<", REDIRECT_READ },
	{ "&>>", REDIRECT_WRITE }, { "&>", REDIRECT_WRITE },       { ">>", REDIRECT_WRITE },
	{ ">&", REDIRECT_WRITE },  { ">|", REDIRECT_WRITE },       { ">", REDIRECT_WRITE },
};

static const char *past_descriptor(const char *at)
{
	size_t name = *at == '{' ? shell_name_length(at + 1) : 0;

	if (name && at[name + 1] == '}')
		return at + name + 2;
	while (g_ascii_isdigit(*at))
		at++;
	return at;
}

static const struct redirector *take_redirector(struct parser *parser)
{
	const char *at = past_descriptor(parser->at);

	if (!*at || !strchr("<>&", *at) || at[1] == '(')
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(redirectors); i++) {
		size_t length = strlen(redirectors[i].text);

		if (strncmp(at, redirectors[i].text, length) == 0) {
			parser->at = at + length;
			return &redirectors[i];
		}
	}
	return NULL;
}

/* The delimiter is the word as typed, less its quotes. Any quote makes the text literal. */
static void promise_document(struct parser *parser, struct redirect *redirect, const char *word,
                             bool strips_tabs)
{
	struct document *document = parser_new(parser, struct document);
	GString *delimiter = g_string_new(NULL);

	*document = (struct document){ redirect, .strips_tabs = strips_tabs, .expands = true };
	for (; word < parser->at; word++) {
		if (strchr("'\"\\", *word))
			document->expands = false;
		else
			g_string_append_c(delimiter, *word);
	}
	if (strchr(delimiter->str, '\n'))
		parser_fail(parser, "the end of a here-document must be one line");
	document->delimiter = parser_keep(parser, g_string_free(delimiter, false));
	redirect->target = NULL;
	g_queue_push_tail(&parser->documents, document);
}

struct redirect *parse_redirect(struct parser *parser)
{
	const struct redirector *redirector = take_redirector(parser);

	if (!redirector)
		return NULL;
	parser_skip_blanks(parser);

	struct redirect *redirect = parser_new(parser, struct redirect);
	const char *word = parser->at;

	redirect->kind = redirector->kind;
	redirect->target = parse_word(parser);
	if (!redirect->target)
		parser_fail(parser, "nothing follows '%s'", redirector->text);
	if (redirector->opens_document && !parser->problem)
		promise_document(parser, redirect, word, redirector->text[2] == '-');
	return redirect;
}

/* As in bash, the end of the input ends a document too, and so does "EOF)" in a substitution. */
static char *take_lines(struct parser *parser, const struct document *document)
{
	GString *text = g_string_new(NULL);

	while (*parser->at) {
		if (document->strips_tabs)
			parser->at += strspn(parser->at, "\t");

		const char *line = parser->at;

		if (parser_take(parser, document->delimiter) &&
		    (!*parser->at || (*parser->at == ')' && parser->substitutions) ||
		     parser_take(parser, "\n")))
			break;
		parser->at = strchrnul(line, '\n');
		parser_take(parser, "\n");
		g_string_append_len(text, line, parser->at - line);
	}
	return parser_keep(parser, g_string_free(text, false));
}

void parser_read_documents(struct parser *parser)
{
	for (struct document *document; (document = g_queue_pop_head(&parser->documents));) {
		struct parser inner = parser_within(parser, take_lines(parser, document));

		document->redirect->target = parse_document(&inner, document->expands);
		parser_finish(&inner, parser);
	}
}
