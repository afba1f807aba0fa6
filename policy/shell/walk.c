/* Control flow. Every branch is walked, and where branches disagree the last one wins. */
#include "common/text.h"
#include "policy/shell/walker.h"

/* Their NAME=VALUE arguments are not split. */
static const char *const declarations[] = { "declare",  "export",  "local",
	                                    "readonly", "typeset", NULL };

/* Stands for a function while its body is walked, so that recursion is not followed. */
static const struct node being_walked;

static bool is_assignment(const struct part *word)
{
	if (word->kind != PART_TEXT || word->quoted)
		return false;

	size_t name = shell_name_length(word->text);
	const char *rest = word->text + name;

	return name && name < word->length &&
	       (*rest == '=' || *rest == '[' || (rest[0] == '+' && rest[1] == '='));
}

static void redirect(struct walker *walker, const struct redirect *each)
{
	for (; each && walker_spend(walker, 1); each = each->next) {
		walker->context.unset = NULL;

		size_t from = walker->started->len;
		const char *target = expand_to_text(walker, each->target);

		if (each->kind == REDIRECT_WRITE)
			walker_announce_alone(walker, WORDS(">", target), 0);
		else
			walker->context.input =
				(struct stream){ each->kind == REDIRECT_TEXT ? target : NULL,
				                 { from, walker->started->len } };
	}
}

/* The body was walked where it was defined. Walking it again, now that its arguments are known,
 * is worth doing only while work is cheap. */
static void call_function(struct walker *walker, const struct node *body, const char *const *words)
{
	const char *const *outer = walker->context.arguments;

	if (!walker_can_repeat(walker)) {
		walker->context.unset_is_unknown = true; /* it may have set anything */
		return;
	}
	bindings_set(&walker->functions, *words, &being_walked);
	walker->context.arguments = words + 1;
	walk_node(walker, body);
	walker->context.arguments = outer;
	bindings_set(&walker->functions, *words, body);
}

static const char *run(struct walker *walker, const char *const *words)
{
	const struct node *function = bindings_get(&walker->functions, *words);

	if (!function)
		return walk_program(walker, words);
	if (walker->context.forked && text_equal(*words, walker->context.certainly_in))
		walker_announce_alone(walker, words, TRAIT_SELF_FORKING);
	else if (function != &being_walked)
		call_function(walker, function, words);
	return NULL;
}

static void expand_command(struct walker *walker, const struct word *word, GPtrArray *words)
{
	size_t from = walker->started->len;

	walker->context.unset = NULL;
	for (; word; word = word->next) {
		if (words->len && is_assignment(word->parts) &&
		    g_strv_contains(declarations, words->pdata[0]))
			words_add(words, expand_to_text(walker, word->parts));
		else
			expand_to_words(walker, word->parts, words);
	}
	walker->context.substituted = (struct span){ from, walker->started->len };
}

/* Assignments in front of a command come after its words are expanded, and end with it. */
static const char *walk_simple(struct walker *walker, const struct node *node)
{
	g_autoptr(GPtrArray) words = words_new();
	const struct word *command = node->words;

	while (command && is_assignment(command->parts))
		command = command->next;
	expand_command(walker, command, words);

	size_t before = bindings_mark(&walker->variables);

	for (const struct word *word = node->words; word != command; word = word->next)
		variable_assign(walker, expand_to_text(walker, word->parts));
	if (!words->len)
		return NULL;

	size_t after = bindings_mark(&walker->variables);
	const char *output = run(walker, words_in(words));

	bindings_revert(&walker->variables, before, after);
	return output;
}

static const char *walk_test(struct walker *walker, const struct node *node)
{
	for (const struct word *word = node->words; word; word = word->next) {
		walker->context.unset = NULL;
		expand_to_text(walker, word->parts);
		walker_assume_checked(walker);
	}
	return NULL;
}

static const char *walk_sequence(struct walker *walker, const struct node *node)
{
	const char *output = NULL;

	for (const struct node *child = node->children; child; child = child->next) {
		output = walk_node(walker, child);
		if (node->kind == NODE_AND_OR)
			walker->context.certainly_in = NULL;
	}
	return node->children && !node->children->next ? output : NULL;
}

static const char *walk_choice(struct walker *walker, const struct node *node)
{
	const char *before = variable_get(walker, "PWD"), *after = before;

	walker->context.certainly_in = NULL;
	for (const struct node *branch = node->children; branch; branch = branch->next) {
		variable_set(walker, "PWD", before);
		walk_node(walker, branch);
		if (variable_get(walker, "PWD") != before)
			after = variable_get(walker, "PWD");
	}
	variable_set(walker, "PWD", after);
	return NULL;
}

static const char *walk_forked(struct walker *walker, const struct node *node, struct stream input)
{
	struct subshell subshell = subshell_enter(walker);

	walker->context.input = input;
	walker->context.forked = true;

	const char *output = walk_node(walker, node);

	subshell_leave(walker, &subshell);
	return output;
}

static const char *walk_pipeline(struct walker *walker, const struct node *node)
{
	struct stream stream = walker->context.input;
	size_t from = walker->started->len;

	for (const struct node *stage = node->children; stage; stage = stage->next) {
		stream.text = walk_forked(walker, stage, stream);
		stream.writers = (struct span){ from, walker->started->len };
	}
	return stream.text;
}

static const char *walk_background(struct walker *walker, const struct node *node)
{
	return walk_forked(walker, node->children, (struct stream){ 0 });
}

static const char *walk_parenthesised(struct walker *walker, const struct node *node)
{
	return walk_subshell(walker, node->children);
}

/* Once for each value while work is cheap, and then once for any value. */
static const char *walk_for(struct walker *walker, const struct node *node)
{
	g_autoptr(GPtrArray) values = g_ptr_array_new();
	const char *name = expand_to_text(walker, node->words->parts);

	for (const struct word *word = node->words->next; word; word = word->next)
		expand_to_words(walker, word->parts, values);
	for (size_t i = 0; i < values->len && walker_can_repeat(walker); i++) {
		variable_set(walker, name, values->pdata[i]);
		walk_subshell(walker, node->children);
	}
	variable_set(walker, name, UNKNOWN);
	return walk_node(walker, node->children);
}

static const char *walk_definition(struct walker *walker, const struct node *node)
{
	const char *name = expand_to_text(walker, node->words->parts);
	struct subshell subshell = subshell_enter(walker);

	walker->context = (struct context){ .certainly_in = name, .unset_is_unknown = true };
	variable_set(walker, "PWD", UNKNOWN);
	bindings_set(&walker->functions, name, &being_walked);
	walk_node(walker, node->children);
	subshell_leave(walker, &subshell);
	bindings_set(&walker->functions, name, node->children);
	return NULL;
}

static const char *(*const walkers[])(struct walker *walker, const struct node *node) = {
	[NODE_SIMPLE] = walk_simple,
	[NODE_TEST] = walk_test,
	[NODE_SEQUENCE] = walk_sequence,
	[NODE_AND_OR] = walk_sequence,
	[NODE_CHOICE] = walk_choice,
	[NODE_PIPELINE] = walk_pipeline,
	[NODE_SUBSHELL] = walk_parenthesised,
	[NODE_BACKGROUND] = walk_background,
	[NODE_FOR] = walk_for,
	[NODE_FUNCTION] = walk_definition,
};

const char *walk_node(struct walker *walker, const struct node *node)
{
	struct stream input = walker->context.input;

	if (!walker_descend(walker))
		return NULL;
	redirect(walker, node->redirects);

	const char *output = walkers[node->kind](walker, node);

	walker->context.input = input;
	walker->depth--;
	return output;
}

const char *walk_subshell(struct walker *walker, const struct node *node)
{
	struct subshell subshell = subshell_enter(walker);
	const char *output = walk_node(walker, node);

	subshell_leave(walker, &subshell);
	return output;
}

void walk_code(struct walker *walker, const char *code)
{
	const char *problem;

	if (!walker_spend(walker, strlen(code)))
		return;

	const struct node *script = shell_parse(code, walker->pool, &problem);

	if (problem)
		walker_doubt(walker, problem);
	walk_node(walker, script);
}
