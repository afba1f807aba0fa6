/* Words: quoting, parameters and substitutions. */
#include <string.h>

#include "policy/shell/parser.h"

/* The parts of a word so far. */
struct parts {
	struct part *first, *last;
};

static void read_piece(struct parser *parser, struct parts *parts, const char *stops, bool quoted);

bool ends_word(char c)
{
	return strchr(" \t\n;&|()<>", c) != NULL;
}

static struct part *add(struct parser *parser, struct parts *parts, struct part value)
{
	struct part *part = parser_new(parser, struct part);

	*part = value;
	*(parts->last ? &parts->last->next : &parts->first) = part;
	return parts->last = part;
}

static void take_text(struct parser *parser, struct parts *parts, size_t length, bool quoted)
{
	add(parser, parts, (struct part){ PART_TEXT, quoted, .text = parser->at, length });
	parser->at += length;
}

static void close_with(struct parser *parser, const char *closer, const char *opener)
{
	if (!parser_take(parser, closer))
		parser_fail(parser, "%s is never closed", opener);
}

/* Reads up to the bracket that closes one already open, and leaves it. */
static void read_bracketed(struct parser *parser, struct parts *parts, const char *brackets)
{
	for (size_t open = 0; *parser->at && (open || *parser->at != brackets[1]);) {
		if (strchr(brackets, *parser->at)) {
			open += *parser->at == brackets[0] ? 1 : -1;
			take_text(parser, parts, 1, false);
		} else {
			read_piece(parser, parts, brackets, false);
		}
	}
}

static void read_single_quotes(struct parser *parser, struct parts *parts)
{
	take_text(parser, parts, strcspn(parser->at, "'"), true);
	close_with(parser, "'", "a single quote");
}

static void read_double_quotes(struct parser *parser, struct parts *parts)
{
	if (*parser->at == '"')
		take_text(parser, parts, 0, true);
	while (*parser->at && *parser->at != '"')
		read_piece(parser, parts, "\"", true);
	close_with(parser, "\"", "a double quote");
}

static unsigned take_number(struct parser *parser, int base, int most_digits)
{
	unsigned number = 0;

	for (int digit;
	     most_digits-- && (digit = g_ascii_xdigit_value(*parser->at)) >= 0 && digit < base;
	     parser->at++)
		number = number * base + digit;
	return number;
}

static void read_c_escape(struct parser *parser, GString *text)
{
	static const char letters[] = "abeEfnrtv\\'\"?",
			  meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
	const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;

	if (letter) {
		g_string_append_c(text, meanings[letter - letters]);
		parser->at++;
	} else if (*parser->at >= '0' && *parser->at <= '7') {
		g_string_append_c(text, take_number(parser, 8, 3));
	} else if (parser_take(parser, "x")) {
		g_string_append_c(text, take_number(parser, 16, 2));
	} else if (parser_take(parser, "u")) {
		g_string_append_unichar(text, take_number(parser, 16, 4));
	} else if (parser_take(parser, "U")) {
		g_string_append_unichar(text, take_number(parser, 16, 8));
	} else {
		g_string_append_c(text, '\\');
	}
}

/* $'...' */
static void read_c_string(struct parser *parser, struct parts *parts)
{
	GString *decoded = g_string_new(NULL);

	while (*parser->at && *parser->at != '\'') {
		if (parser_take(parser, "\\"))
			read_c_escape(parser, decoded);
		else
			g_string_append_c(decoded, *parser->at++);
	}
	close_with(parser, "'", "a single quote");

	const char *text = parser_keep(parser, g_string_free(decoded, false));

	add(parser, parts, (struct part){ PART_TEXT, true, .text = text, strlen(text) });
}

static void read_backquotes(struct parser *parser, struct parts *parts, bool quoted)
{
	GString *code = g_string_new(NULL);

	while (*parser->at && *parser->at != '`') {
		if (*parser->at == '\\' && parser->at[1] &&
		    strchr(quoted ? "$`\\\"" : "$`\\", parser->at[1]))
			parser->at++;
		g_string_append_c(code, *parser->at++);
	}
	close_with(parser, "`", "a backquote");

	struct parser inner =
		parser_within(parser, parser_keep(parser, g_string_free(code, false)));

	add(parser, parts, (struct part){ PART_COMMAND, quoted, .body = parse_script(&inner) });
	parser_finish(&inner, parser);
}

static size_t parameter_length(const char *at)
{
	return *at && strchr("0123456789@*#?$!-", *at) ? 1 : shell_name_length(at);
}

static char take_operation(struct parser *parser)
{
	if (*parser->at == '}')
		return 0;
	parser_take(parser, ":");
	if (*parser->at && strchr("-=?+%", *parser->at))
		return *parser->at++;
	return '*';
}

/* ${...} */
static void read_braced_parameter(struct parser *parser, struct parts *parts, bool quoted)
{
	struct part part = { PART_PARAMETER, quoted, .text = parser->at };
	struct parts inner = { 0 };

	part.length = parameter_length(parser->at);
	parser->at += part.length;
	part.operation = take_operation(parser);
	while (*parser->at && *parser->at != '}') {
		if (parser_take(parser, "\""))
			read_double_quotes(parser, &inner);
		else /* a pattern has quoting of its own, even within double quotes */
			read_piece(parser, &inner, "}", quoted && !strchr("%*", part.operation));
	}
	close_with(parser, "}", "${");
	part.inner = inner.first;
	add(parser, parts, part);
}

/* "((a) | b)" is two subshells. Looking only so far ahead keeps parsing linear. */
static bool opens_arithmetic(const char *at)
{
	size_t open = 0;

	if (at[0] != '(' || at[1] != '(')
		return false;
	for (size_t i = 2; at[i] && i < 256; i++) {
		if (at[i] == '(')
			open++;
		else if (at[i] == ')' && open-- == 0)
			return at[i + 1] == ')';
	}
	return true;
}

static bool read_arithmetic(struct parser *parser, struct parts *parts)
{
	struct parts inner = { 0 };

	if (!opens_arithmetic(parser->at))
		return false;
	parser->at += 2;
	read_bracketed(parser, &inner, "()");
	close_with(parser, "))", "((");
	add(parser, parts, (struct part){ PART_COMPUTED, .inner = inner.first });
	return true;
}

static void read_dollar(struct parser *parser, struct parts *parts, bool quoted)
{
	size_t name = parameter_length(parser->at);

	if (name) {
		add(parser, parts,
		    (struct part){ PART_PARAMETER, quoted, .text = parser->at, name });
		parser->at += name;
	} else if (parser_take(parser, "{")) {
		read_braced_parameter(parser, parts, quoted);
	} else if (read_arithmetic(parser, parts)) {
		return;
	} else if (parser_take(parser, "(")) {
		add(parser, parts,
		    (struct part){ PART_COMMAND, quoted, .body = parse_substitution(parser) });
	} else if (!quoted && parser_take(parser, "'")) {
		read_c_string(parser, parts);
	} else if (quoted || *parser->at != '"') { /* $"..." is "..." */
		add(parser, parts, (struct part){ PART_TEXT, true, .text = "$", 1 });
	}
}

static void read_backslash(struct parser *parser, struct parts *parts, const char *stops,
                           bool quoted)
{
	char next = parser->at[1];

	if (parser_take(parser, "\\\n"))
		return;
	if (next && (!quoted || strchr("$`\\", next) || strchr(stops, next)))
		parser->at++;
	take_text(parser, parts, 1, true);
}

/* One quotation, one expansion, or a run of plain text that ends at any of `stops`. */
static void read_piece(struct parser *parser, struct parts *parts, const char *stops, bool quoted)
{
	if (!parser_descend(parser))
		return;
	if (*parser->at == '\\') {
		read_backslash(parser, parts, stops, quoted);
	} else if (parser_take(parser, "$")) {
		read_dollar(parser, parts, quoted);
	} else if (parser_take(parser, "`")) {
		read_backquotes(parser, parts, quoted);
	} else if (!quoted && parser_take(parser, "'")) {
		read_single_quotes(parser, parts);
	} else if (!quoted && parser_take(parser, "\"")) {
		read_double_quotes(parser, parts);
	} else {
		char ends[32];

		g_strlcpy(ends, quoted ? "\\$`" : "\\$`'\"", sizeof ends);
		g_strlcat(ends, stops, sizeof ends);
		take_text(parser, parts, strcspn(parser->at, ends), quoted);
	}
	parser->depth--;
}

/* After "name=(" */
static void read_array(struct parser *parser, struct parts *parts)
{
	struct parts inner = { 0 };

	for (parser_skip_lines(parser); *parser->at && *parser->at != ')';
	     parser_skip_lines(parser))
		read_piece(parser, &inner, " \t\n)", false);
	close_with(parser, ")", "an array");
	add(parser, parts, (struct part){ PART_COMPUTED, .inner = inner.first });
}

/* After "@(" and the like */
static void read_pattern_list(struct parser *parser, struct parts *parts)
{
	struct parts inner = { 0 };

	read_bracketed(parser, &inner, "()");
	close_with(parser, ")", "a pattern");
	add(parser, parts, (struct part){ PART_COMPUTED, .inner = inner.first });
}

static bool ends_in(const struct part *part, const char *characters)
{
	return part && part->kind == PART_TEXT && !part->quoted &&
	       strchr(characters, part->text[part->length - 1]);
}

struct part *parse_word(struct parser *parser)
{
	struct parts parts = { 0 };

	for (;;) {
		if (!ends_word(*parser->at))
			read_piece(parser, &parts, " \t\n;&|()<>", false);
		else if (parser_take(parser, "<(") || parser_take(parser, ">("))
			add(parser, &parts,
			    (struct part){ PART_PROCESS, .body = parse_substitution(parser) });
		else if (ends_in(parts.last, "=") && parser_take(parser, "("))
			read_array(parser, &parts);
		else if (ends_in(parts.last, "?*+@!") && parser_take(parser, "("))
			read_pattern_list(parser, &parts);
		else
			return parts.first;
	}
}

struct part *parse_arithmetic(struct parser *parser)
{
	struct parts parts = { 0 };

	read_arithmetic(parser, &parts);
	return parts.first;
}

struct part *parse_document(struct parser *parser, bool expands)
{
	struct parts parts = { 0 };

	if (!expands)
		take_text(parser, &parts, strlen(parser->at), true);
	while (*parser->at)
		read_piece(parser, &parts, "", true);
	return parts.first;
}
