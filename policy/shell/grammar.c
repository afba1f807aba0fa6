/* Commands, by recursive descent. */
#include "common/text.h"
#include "policy/shell/parser.h"

static struct node *parse_list(struct parser *parser);
static struct node *parse_command(struct parser *parser);

static struct node *new_node(struct parser *parser, enum node_kind kind, struct node *children)
{
	struct node *node = parser_new(parser, struct node);

	*node = (struct node){ kind, .children = children };
	return node;
}

/* Most lists and pipelines have one member, which can stand for them. */
static struct node *group(struct parser *parser, enum node_kind kind, struct node *children)
{
	return children && !children->next ? children : new_node(parser, kind, children);
}

static struct node *one_then_other(struct parser *parser, struct node *one, struct node *other)
{
	one->next = other;
	return new_node(parser, NODE_SEQUENCE, one);
}

/* Returns where the next word goes. */
static struct word **add_word(struct parser *parser, struct word **end, struct part *parts)
{
	*end = parser_new(parser, struct word);
	(*end)->parts = parts;
	return &(*end)->next;
}

static void unexpected(struct parser *parser, const char *wanted)
{
	int shown = (int)text_cut(parser->at, strcspn(parser->at, "\n"), 24);

	if (shown)
		parser_fail(parser, "expected %s at '%.*s'", wanted, shown, parser->at);
	else
		parser_fail(parser, "expected %s at the end%s", wanted,
		            *parser->at ? " of a line" : "");
}

static struct part *need_word(struct parser *parser)
{
	parser_skip_blanks(parser);

	struct part *word = parse_word(parser);

	if (!word)
		unexpected(parser, "a word");
	return word;
}

static bool take_operator(struct parser *parser, const char *text)
{
	parser_skip_blanks(parser);
	return parser_take(parser, text);
}

static bool at_keyword(const struct parser *parser, const char *keyword)
{
	const char *at = parser->at;

	while (*keyword)
		if (*at++ != *keyword++)
			return false;
	return ends_word(*at) || (at[0] == '\\' && at[1] == '\n');
}

static bool take_keyword(struct parser *parser, const char *keyword)
{
	parser_skip_blanks(parser);
	return at_keyword(parser, keyword) && parser_take(parser, keyword);
}

static void need(struct parser *parser, const char *token)
{
	if (!(ends_word(*token) ? take_operator : take_keyword)(parser, token))
		unexpected(parser, parser_keep(parser, g_strdup_printf("'%s'", token)));
}

static struct node *parse_list_until(struct parser *parser, const char *closer)
{
	struct node *list = parse_list(parser);

	need(parser, closer);
	return list;
}

static struct node *parse_group(struct parser *parser)
{
	return new_node(parser, NODE_SEQUENCE, parse_list_until(parser, "}"));
}

static struct node *parse_if(struct parser *parser)
{
	struct node *condition = parse_list_until(parser, "then");
	struct node *branches = parse_list(parser), *last = branches;

	while (take_keyword(parser, "elif")) {
		struct node *further = parse_list_until(parser, "then");

		last = last->next = one_then_other(parser, further, parse_list(parser));
	}
	if (take_keyword(parser, "else"))
		last->next = parse_list(parser);
	need(parser, "fi");
	return one_then_other(parser, condition, new_node(parser, NODE_CHOICE, branches));
}

static struct node *parse_loop_body(struct parser *parser)
{
	parser_skip_lines(parser);
	if (take_keyword(parser, "{"))
		return new_node(parser, NODE_CHOICE, parse_group(parser));
	need(parser, "do");
	return new_node(parser, NODE_CHOICE, parse_list_until(parser, "done"));
}

static struct node *parse_while(struct parser *parser)
{
	struct node *condition = parse_list(parser);

	return one_then_other(parser, condition, parse_loop_body(parser));
}

static struct node *parse_for(struct parser *parser)
{
	struct node *loop = new_node(parser, NODE_FOR, NULL);

	parser_skip_blanks(parser);

	struct word **end =
		add_word(parser, &loop->words, parse_arithmetic(parser) ?: need_word(parser));

	parser_skip_lines(parser);
	if (take_keyword(parser, "in"))
		for (struct part *value; parser_skip_blanks(parser), (value = parse_word(parser));)
			end = add_word(parser, end, value);
	take_operator(parser, ";");
	loop->children = parse_loop_body(parser);
	return loop;
}

static struct node *parse_case(struct parser *parser)
{
	struct node *test = new_node(parser, NODE_TEST, NULL);
	struct node *branches = NULL, **branch = &branches;
	struct word **end = add_word(parser, &test->words, need_word(parser));

	parser_skip_lines(parser);
	need(parser, "in");
	for (parser_skip_lines(parser); *parser->at && !at_keyword(parser, "esac");
	     parser_skip_lines(parser)) {
		parser_take(parser, "(");
		do
			end = add_word(parser, end, need_word(parser));
		while (take_operator(parser, "|"));
		need(parser, ")");
		*branch = parse_list(parser);
		branch = &(*branch)->next;
		if (!parser_take(parser, ";;&") && !parser_take(parser, ";;") &&
		    !parser_take(parser, ";&"))
			break;
	}
	need(parser, "esac");
	return one_then_other(parser, test, new_node(parser, NODE_CHOICE, branches));
}

/* Within [[ ]], operators run nothing and redirect nothing, so only the words matter. */
static struct node *parse_test(struct parser *parser)
{
	struct node *test = new_node(parser, NODE_TEST, NULL);
	struct word **end = &test->words;

	for (parser_skip_lines(parser); *parser->at && !at_keyword(parser, "]]");
	     parser_skip_lines(parser)) {
		struct part *word = parse_word(parser);

		if (word)
			end = add_word(parser, end, word);
		else if (*parser->at) /* an operator, or part of a regular expression like (#|x) */
			parser->at += parser->at[1] == '#' ? 2 : 1;
	}
	need(parser, "]]");
	return test;
}

static struct node *parse_function_body(struct parser *parser, struct part *name)
{
	struct node *function = new_node(parser, NODE_FUNCTION, NULL);

	add_word(parser, &function->words, name);
	parser_skip_lines(parser);
	function->children = parse_command(parser);
	return function;
}

static bool take_empty_parentheses(struct parser *parser)
{
	const char *before = parser->at;

	if (take_operator(parser, "(") && take_operator(parser, ")"))
		return true;
	parser->at = before;
	return false;
}

static struct node *parse_function(struct parser *parser)
{
	struct part *name = need_word(parser);

	take_empty_parentheses(parser);
	return parse_function_body(parser, name);
}

static struct node *parse_coprocess(struct parser *parser)
{
	parser_skip_blanks(parser);

	const char *past_name = parser->at + shell_name_length(parser->at);

	past_name += strspn(past_name, " \t");
	if (*past_name == '{' || *past_name == '(')
		parser->at = past_name;
	return new_node(parser, NODE_BACKGROUND, parse_command(parser));
}

static const struct {
	const char *keyword;
	struct node *(*parse)(struct parser *parser);
} compounds[] = {
	{ "{", parse_group },     { "if", parse_if },
	{ "while", parse_while }, { "until", parse_while },
	{ "for", parse_for },     { "select", parse_for },
	{ "case", parse_case },   { "function", parse_function },
	{ "[[", parse_test },     { "coproc", parse_coprocess },
};

/* Null if what comes next is a simple command. */
static struct node *parse_compound(struct parser *parser)
{
	struct part *arithmetic = parse_arithmetic(parser);

	if (arithmetic) {
		struct node *test = new_node(parser, NODE_TEST, NULL);

		add_word(parser, &test->words, arithmetic);
		return test;
	}
	if (parser_take(parser, "("))
		return new_node(parser, NODE_SUBSHELL, parse_list_until(parser, ")"));
	for (size_t i = 0; i < G_N_ELEMENTS(compounds); i++)
		if (at_keyword(parser, compounds[i].keyword) &&
		    parser_take(parser, compounds[i].keyword))
			return compounds[i].parse(parser);
	return NULL;
}

/* Returns where the next redirection goes. */
static struct redirect **add_redirects(struct parser *parser, struct redirect **end)
{
	for (parser_skip_blanks(parser); (*end = parse_redirect(parser));
	     parser_skip_blanks(parser))
		end = &(*end)->next;
	return end;
}

static struct node *parse_simple(struct parser *parser)
{
	struct node *command = new_node(parser, NODE_SIMPLE, NULL);
	struct redirect **redirects = add_redirects(parser, &command->redirects);
	struct word **words = &command->words;

	for (struct part *word; (word = parse_word(parser));) {
		if (!command->words && take_empty_parentheses(parser))
			return parse_function_body(parser, word);
		words = add_word(parser, words, word);
		redirects = add_redirects(parser, redirects);
	}
	if (!command->words && !command->redirects)
		unexpected(parser, "a command");
	return command;
}

static struct node *parse_command(struct parser *parser)
{
	if (!parser_descend(parser))
		return new_node(parser, NODE_SEQUENCE, NULL);
	parser_skip_blanks(parser);

	struct node *command = parse_compound(parser);

	if (command)
		add_redirects(parser, &command->redirects);
	else
		command = parse_simple(parser);
	parser->depth--;
	return command;
}

/* Followed by options of its own, "time" is left to be read as the program of that name. */
static bool take_time(struct parser *parser)
{
	const char *before = parser->at;

	if (!take_keyword(parser, "time"))
		return false;
	take_keyword(parser, "-p");
	if (*parser->at != '-' && !strchr("\n;", *parser->at))
		return true;
	parser->at = before;
	return false;
}

static bool take_pipe(struct parser *parser)
{
	parser_skip_blanks(parser);
	return strncmp(parser->at, "||", 2) != 0 &&
	       (parser_take(parser, "|&") || parser_take(parser, "|"));
}

static struct node *parse_pipeline(struct parser *parser)
{
	while (take_keyword(parser, "!") || take_time(parser))
		continue;

	struct node *first = parse_command(parser);

	for (struct node *last = first; take_pipe(parser); last = last->next) {
		parser_skip_lines(parser);
		last->next = parse_command(parser);
	}
	return group(parser, NODE_PIPELINE, first);
}

static struct node *parse_and_or(struct parser *parser)
{
	struct node *first = parse_pipeline(parser);

	for (struct node *last = first; take_operator(parser, "&&") || take_operator(parser, "||");
	     last = last->next) {
		parser_skip_lines(parser);
		last->next = parse_pipeline(parser);
	}
	return group(parser, NODE_AND_OR, first);
}

static bool at_end_of_case(const struct parser *parser)
{
	return parser->at[0] == ';' && (parser->at[1] == ';' || parser->at[1] == '&');
}

static bool at_end_of_list(const struct parser *parser)
{
	static const char *const closers[] = { "}",  "then", "elif", "else",
		                               "fi", "do",   "done", "esac" };

	for (size_t i = 0; i < G_N_ELEMENTS(closers); i++)
		if (at_keyword(parser, closers[i]))
			return true;
	return !*parser->at || *parser->at == ')' || at_end_of_case(parser);
}

static struct node *parse_list(struct parser *parser)
{
	struct node *first = NULL, **end = &first;
	bool separated = true;

	for (parser_skip_lines(parser); separated && !at_end_of_list(parser);
	     parser_skip_lines(parser)) {
		*end = parse_and_or(parser);
		if (take_operator(parser, "&"))
			*end = new_node(parser, NODE_BACKGROUND, *end);
		else if (!at_end_of_case(parser))
			separated = parser_take(parser, ";") || *parser->at == '\n';
		end = &(*end)->next;
	}
	return group(parser, NODE_SEQUENCE, first);
}

struct node *parse_substitution(struct parser *parser)
{
	/* A line feed in here does not begin the documents that the outer command promised. */
	GQueue promised = parser->documents;

	g_queue_init(&parser->documents);
	parser->substitutions++;

	struct node *body = parse_list_until(parser, ")");

	parser->substitutions--;
	while (!g_queue_is_empty(&parser->documents))
		g_queue_push_tail(&promised, g_queue_pop_head(&parser->documents));
	parser->documents = promised;
	return body;
}

struct node *parse_script(struct parser *parser)
{
	struct node *script = parse_list(parser);

	if (*parser->at)
		unexpected(parser, "the end of a command");
	return script;
}
