/* Expansion. The parts of a word become one string, in which control characters mark what was
 * unquoted; then come braces, splitting and the tilde. File name patterns are left as they are. */
#include "policy/shell/walker.h"

#define OPEN "\2"
#define COMMA "\3"
#define CLOSE "\4"
#define TILDE "\5"
#define SPLIT "\6"
#define QUOTED "\7" /* keeps a word that would otherwise be empty */
#define MARKS OPEN COMMA CLOSE TILDE SPLIT QUOTED

static void append_parts(struct walker *walker, const struct part *part, GString *out);

/* Appends text, with each of `plain` turned into the mark at the same place in `marks`. */
static void append_marked(struct walker *walker, GString *out, const char *text, size_t length,
                          const char *plain, const char *marks)
{
	if (!walker_spend(walker, length))
		return;
	for (size_t i = 0; i < length; i++) {
		const char *special = *plain ? strchr(plain, text[i]) : NULL;

		if (special)
			g_string_append_c(out, marks[special - plain]);
		else
			g_string_append_c(out,
			                  text[i] > 0 && text[i] <= *QUOTED ? *UNKNOWN : text[i]);
	}
}

static void append_value(struct walker *walker, GString *out, const char *value, size_t length,
                         bool quoted)
{
	append_marked(walker, out, value, length, quoted ? "" : " \t\n", SPLIT SPLIT SPLIT);
}

static const char *positional(const struct walker *walker, int number)
{
	const char *const *arguments = walker->context.arguments;

	if (!arguments || number == 0)
		return UNKNOWN;
	while (*arguments && --number)
		arguments++;
	return *arguments ?: "";
}

static void append_arguments(struct walker *walker, GString *out, bool quoted)
{
	for (const char *const *each = walker->context.arguments; *each && walker_spend(walker, 1);
	     each++) {
		append_value(walker, out, *each, strlen(*each), quoted);
		if (each[1])
			g_string_append(out, SPLIT);
	}
}

/* Null if it is not set. */
static const char *parameter_value(const struct walker *walker, const char *name)
{
	if (g_ascii_isdigit(*name))
		return positional(walker, *name - '0');
	return shell_name_length(name) ? variable_get(walker, name) : UNKNOWN;
}

static const char *without_suffix(struct walker *walker, const char *value, const char *suffix)
{
	if (strpbrk(suffix, "%*?[" UNKNOWN))
		return UNKNOWN;
	return walker_keep_part(walker, value,
	                        strlen(value) -
	                                (g_str_has_suffix(value, suffix) ? strlen(suffix) : 0));
}

static const char *apply_operation(struct walker *walker, const struct part *part, const char *name)
{
	const char *operand = expand_to_text(walker, part->inner);
	const char *value = parameter_value(walker, name);
	bool empty = !value || !*value;

	switch (part->operation) {
	case '-':
		return empty ? operand : value;
	case '=':
	case '?': /* bash stops here if it is empty, so from here on it is not */
		if (empty)
			variable_set(walker, name,
			             value = part->operation == '=' ? operand : UNKNOWN);
		return value;
	case '%':
		return value ? without_suffix(walker, value, operand) : NULL;
	default:
		return UNKNOWN;
	}
}

static void append_parameter(struct walker *walker, const struct part *part, GString *out)
{
	const char *name = walker_keep_part(walker, part->text, part->length);

	if ((*name == '@' || *name == '*') && !part->operation && walker->context.arguments) {
		append_arguments(walker, out, part->quoted);
		return;
	}

	const char *value = part->operation ? apply_operation(walker, part, name)
	                                    : parameter_value(walker, name);

	if (value)
		append_value(walker, out, value, strlen(value), part->quoted);
	else
		walker->context.unset = name;
}

static void append_output(struct walker *walker, const struct part *part, GString *out)
{
	const char *output = walk_subshell(walker, part->body) ?: UNKNOWN;
	size_t length = strlen(output);

	walker_spend(walker, length);
	while (length && output[length - 1] == '\n')
		length--;
	append_value(walker, out, output, length, part->quoted);
}

static void append_part(struct walker *walker, const struct part *part, GString *out)
{
	switch (part->kind) {
	case PART_TEXT:
		append_marked(walker, out, part->text, part->length, part->quoted ? "" : "{,}~",
		              OPEN COMMA CLOSE TILDE);
		break;
	case PART_PARAMETER:
		append_parameter(walker, part, out);
		break;
	case PART_COMMAND:
		append_output(walker, part, out);
		break;
	case PART_PROCESS:
		walk_subshell(walker, part->body);
		g_string_append(out, UNKNOWN);
		break;
	case PART_COMPUTED:
		expand_to_text(walker, part->inner);
		g_string_append(out, UNKNOWN);
		break;
	}
	if (part->quoted)
		g_string_append(out, QUOTED);
}

static void append_parts(struct walker *walker, const struct part *part, GString *out)
{
	for (; part && walker_descend(walker); part = part->next) {
		append_part(walker, part, out);
		walker->depth--;
	}
}

/* What a tilde stands for, given the text after it; null if it stands for itself. */
static const char *tilde_value(const struct walker *walker, const char *rest, size_t *used)
{
	*used = *rest == '+' ? 1 : shell_name_length(rest);
	if (rest[*used] && rest[*used] != '/')
		return NULL;
	return variable_get(walker,
	                    *rest == '+' ? "PWD" : "HOME"); /* any user's home is like ours */
}

static const char *unmark(struct walker *walker, const char *marked)
{
	if (!strpbrk(marked, MARKS))
		return walker_keep(walker, marked);

	g_autoptr(GString) out = g_string_new(NULL);
	const char *name_end = marked + shell_name_length(marked);
	const char *tilde_place = name_end > marked && *name_end == '=' ? name_end + 1 : marked;

	for (const char *at = marked; *at; at++) {
		size_t used;
		const char *home = at == tilde_place && *at == *TILDE
		                           ? tilde_value(walker, at + 1, &used)
		                           : NULL;

		if (home) {
			g_string_append(out, home);
			at += used;
		} else if (*at >= *OPEN && *at <= *SPLIT) {
			g_string_append_c(out, "{,}~ "[*at - *OPEN]);
		} else if (*at != *QUOTED) {
			g_string_append_c(out, *at);
		}
	}
	return walker_keep(walker, out->str);
}

static void split(struct walker *walker, char *marked, GPtrArray *words)
{
	for (char *word; (word = strsep(&marked, SPLIT));)
		if (*word)
			words_add(words, unmark(walker, word));
}

/* The next comma or closing brace at this level; null if there is none. */
static const char *end_of_alternative(struct walker *walker, const char *at)
{
	for (size_t open = 0; *at && walker_spend(walker, 1); at++) {
		if (!open && (*at == *COMMA || *at == *CLOSE))
			return at;
		open += (*at == *OPEN) - (*at == *CLOSE);
	}
	return NULL;
}

/* The brace that closes a list of alternatives; null if `open` begins none. */
static const char *end_of_alternatives(struct walker *walker, const char *open)
{
	const char *end = end_of_alternative(walker, open + 1);

	if (!end || *end == *CLOSE)
		return NULL;
	while (end && *end == *COMMA)
		end = end_of_alternative(walker, end + 1);
	return end;
}

static void expand_braces(struct walker *walker, char *marked, GPtrArray *words)
{
	const char *open = strchr(marked, *OPEN), *close = NULL;

	while (open && !(close = end_of_alternatives(walker, open)))
		open = strchr(open + 1, *OPEN);
	if (!open) {
		split(walker, marked, words);
		return;
	}
	if (!walker_descend(walker))
		return;
	for (const char *at = open, *end; at < close && (end = end_of_alternative(walker, at + 1));
	     at = end) {
		g_autoptr(GString) choice = g_string_new_len(marked, open - marked);

		g_string_append(g_string_append_len(choice, at + 1, end - at - 1), close + 1);
		if (walker_spend(walker, choice->len))
			expand_braces(walker, choice->str, words);
	}
	walker->depth--;
}

void expand_to_words(struct walker *walker, const struct part *parts, GPtrArray *words)
{
	g_autoptr(GString) marked = g_string_new(NULL);

	append_parts(walker, parts, marked);
	expand_braces(walker, marked->str, words);
}

const char *expand_to_text(struct walker *walker, const struct part *parts)
{
	g_autoptr(GString) marked = g_string_new(NULL);

	append_parts(walker, parts, marked);
	return unmark(walker, marked->str);
}
