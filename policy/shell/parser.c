#include "policy/shell/parser.h"

#include "common/text.h"

enum {
	DEEPEST = 64, /* nesting of syntax; a deeper command is unreadable */
};

void *parser_keep(struct parser *parser, void *memory)
{
	g_ptr_array_add(parser->pool, memory);
	return memory;
}

void parser_fail(struct parser *parser, const char *format, ...)
{
	if (!parser->problem)
		parser->problem = parser_keep(parser, FORMAT_ARGUMENTS(format));
	parser->at = "";
}

bool parser_take(struct parser *parser, const char *text)
{
	const char *at = parser->at;

	while (*text)
		if (*at++ != *text++)
			return false;
	parser->at = at;
	return true;
}

bool parser_descend(struct parser *parser)
{
	if (parser->depth == DEEPEST) {
		parser_fail(parser, "it is nested more than %d deep", DEEPEST);
		return false;
	}
	parser->depth++;
	return true;
}

struct parser parser_within(const struct parser *outer, const char *text)
{
	return (struct parser){ .at = text, .pool = outer->pool, .depth = outer->depth };
}

void parser_finish(struct parser *inner, struct parser *outer)
{
	g_queue_clear(&inner->documents);
	if (inner->problem)
		parser_fail(outer, "%s", inner->problem);
}

void parser_skip_blanks(struct parser *parser)
{
	do
		parser->at += strspn(parser->at, " \t");
	while (parser_take(parser, "\\\n"));
	if (*parser->at == '#')
		parser->at = strchrnul(parser->at, '\n');
}

void parser_skip_lines(struct parser *parser)
{
	for (parser_skip_blanks(parser); parser_take(parser, "\n"); parser_skip_blanks(parser))
		parser_read_documents(parser);
}

size_t shell_name_length(const char *text)
{
	size_t length = 0;

	if (g_ascii_isdigit(*text))
		return 0;
	while (g_ascii_isalnum(text[length]) || text[length] == '_')
		length++;
	return length;
}

struct node *shell_parse(const char *text, GPtrArray *pool, const char **problem)
{
	struct parser parser = { .at = text, .pool = pool };
	struct node *script = parse_script(&parser);

	g_queue_clear(&parser.documents);
	*problem = parser.problem;
	return script;
}
