#include "policy/pattern.h"

#include "common/text.h"
#include "policy/paths.h"

/* What a term looks at. */
enum subject {
	PROGRAM,
	NEXT_OPERAND,
	ANY_OPERAND,
	LAST_OPERAND,
	EARLY_OPERAND,
	OPTION,
	SOURCE,
	TRAIT,
};

static const struct {
	const char *prefix;
	enum subject subject;
} prefixes[] = {
	{ "any:", ANY_OPERAND }, { "last:", LAST_OPERAND }, { "not-last:", EARLY_OPERAND },
	{ "from:", SOURCE },     { "is:", TRAIT },
};

static const struct {
	const char *name;
	unsigned trait;
} traits[] = {
	{ "filtered", TRAIT_FILTERED },
	{ "self-forking", TRAIT_SELF_FORKING },
	{ "unreadable", TRAIT_UNREADABLE },
};

/* One of the alternatives of a term. */
struct choice {
	const char *text;            /* a glob; with `paths`, what comes before the path */
	const struct section *paths; /* may be null */
	unsigned trait;
};

struct term {
	enum subject subject;
	bool negated;
	size_t position;    /* of a NEXT_OPERAND */
	size_t first, last; /* its choices */
};

struct Pattern {
	GArray *terms, *choices;
};

void pattern_free(Pattern *pattern)
{
	g_array_unref(pattern->terms);
	g_array_unref(pattern->choices);
	g_free(pattern);
}

static enum subject take_subject(char **word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(*word, prefixes[i].prefix)) {
			*word += strlen(prefixes[i].prefix);
			return prefixes[i].subject;
		}
	}
	if (**word == '-')
		return OPTION;
	return **word == '@' || strstr(*word, "=@") ? ANY_OPERAND : NEXT_OPERAND;
}

static bool read_choice(struct choice *choice, char *text, enum subject subject,
                        const struct sections *sections, GError **error)
{
	char *at = strchr(text, '@');

	choice->text = text;
	if (!*text)
		return failure(error, "a term is empty; write alternatives as a|b, without spaces");
	if (subject == TRAIT) {
		for (size_t i = 0; i < G_N_ELEMENTS(traits); i++)
			if (text_equal(text, traits[i].name))
				choice->trait = traits[i].trait;
		return choice->trait || failure(error, "there is no trait 'is:%s'", text);
	}
	if (at && (at == text || at[-1] == '=')) {
		*at = '\0';
		choice->paths = sections_find(sections, SECTION_PATHS, at + 1);
		return choice->paths || failure(error, "there is no [paths %s]", at + 1);
	}
	return true;
}

Pattern *pattern_compile(const struct value *line, struct sections *sections, GError **error)
{
	g_autoptr(Pattern) pattern = g_new(Pattern, 1);
	char *rest = g_string_chunk_insert(sections->text, line->text);
	size_t position = 0;

	pattern->terms = g_array_new(false, false, sizeof(struct term));
	pattern->choices = g_array_new(false, false, sizeof(struct choice));
	for (char *word; (word = strtok_r(rest, " \t", &rest));) {
		struct term term = { .negated = *word == '!', .first = pattern->choices->len };

		word += term.negated;
		term.subject = pattern->terms->len ? take_subject(&word) : PROGRAM;
		term.position = position;
		position += term.subject == NEXT_OPERAND;
		while (word) {
			struct choice choice = { 0 };

			if (!read_choice(&choice, strsep(&word, "|"), term.subject, sections,
			                 error)) {
				failure_within(error, "%s:%u", line->file, line->line);
				return NULL;
			}
			g_array_append_val(pattern->choices, choice);
		}
		term.last = pattern->choices->len - 1;
		g_array_append_val(pattern->terms, term);
	}
	return g_steal_pointer(&pattern);
}

struct trial {
	const struct invocation *invocation;
	const struct place *place;
};

static bool accepts(const struct choice *choice, const char *word, const struct trial *trial)
{
	if (!choice->paths)
		return wildcard_matches(choice->text, word, 0);
	if (!g_str_has_prefix(word, choice->text))
		return false;

	g_autofree char *path = shell_path(word + strlen(choice->text), trial->invocation->cwd);

	return path && paths_include(choice->paths, path, trial->place);
}

static bool accepts_any(const struct choice *choice, const char *const *words, size_t from,
                        size_t to, const struct trial *trial)
{
	for (size_t i = from; i < to; i++)
		if (accepts(choice, words[i], trial))
			return true;
	return false;
}

static bool holds(const struct term *term, const struct choice *choice, const struct trial *trial)
{
	const struct invocation *invocation = trial->invocation;
	const char *const *operands = words_in(invocation->operands);
	size_t count = invocation->operands->len, last = count ? count - 1 : 0;

	switch (term->subject) {
	case PROGRAM:
		return accepts(choice, invocation->program, trial);
	case NEXT_OPERAND:
		return term->position < count && accepts(choice, operands[term->position], trial);
	case ANY_OPERAND:
		return accepts_any(choice, operands, 0, count, trial);
	case LAST_OPERAND:
		return accepts_any(choice, operands, last, count, trial);
	case EARLY_OPERAND:
		return accepts_any(choice, operands, 0, last, trial);
	case SOURCE:
		return accepts_any(choice, invocation->sources, 0, invocation->source_count, trial);
	case TRAIT:
		return invocation->traits & choice->trait;
	case OPTION:
		for (size_t i = 0; i < invocation->options->len; i++)
			if (accepts(choice, g_array_index(invocation->options, struct flag, i).name,
			            trial))
				return true;
	}
	return false;
}

bool pattern_matches(const Pattern *pattern, const struct invocation *invocation,
                     const struct place *place)
{
	const struct trial trial = { invocation, place };

	for (size_t i = 0; i < pattern->terms->len; i++) {
		const struct term *term = &g_array_index(pattern->terms, struct term, i);
		bool held = false;

		for (size_t j = term->first; j <= term->last && !held; j++)
			held = holds(term, &g_array_index(pattern->choices, struct choice, j),
			             &trial);
		if (held == term->negated)
			return false;
	}
	return true;
}
