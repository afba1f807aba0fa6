/* Most patterns need some plain text, which can be sought through a whole buffer on vector
 * instructions. The pattern itself then runs only on the lines that have it. */
#include "toolworker/jailed/search/matcher.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "toolworker/jailed/search/literals.h"
#include "toolworker/jailed/search/seek.h"

enum {
	MOST_STEPS = 10 * 1000 * 1000, /* from one starting point */
	MOST_MEMORY = 32 << 20,        /* for backtracking, in each thread */
	FIRST_STACK = 32 << 10,
};

#define UNICODE (PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C)

struct literal {
	char *text;
	pcre2_code *caseless; /* null if case matters */
};

struct Regex {
	pcre2_code *code;
	pcre2_code *for_ascii; /* the same without Unicode, which is much faster; may be null */
	GArray *literals;      /* empty if every line must be tried */
	bool sees_returns;
};

struct Matcher {
	const Regex *regex;
	pcre2_match_data *data;
	pcre2_match_context *context;
	pcre2_jit_stack *stack;
	const char *at, *end;
	const char *sightings[]; /* each literal's next, or `end`; null until it has been sought */
};

static bool pcre2_failure(GError **error, int code)
{
	unsigned char text[256];

	pcre2_get_error_message(code, text, sizeof text);
	return failure(error, "%s", text);
}

static pcre2_code *compile(const char *pattern, uint32_t options, GError **error)
{
	int cause;
	size_t offset;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR)pattern, strlen(pattern), options, &cause, &offset, NULL);

	if (!code) {
		pcre2_failure(error, cause);
		failure_within(error,
		               "the pattern is not a valid regular expression (to match any of "
		               "\\^$.|?*+()[{ itself, put a backslash before it): at offset %zu",
		               offset);
		return NULL;
	}
	/* Where executable memory is forbidden this fails, and PCRE2 interprets the pattern. */
	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
	return code;
}

static void clear_literal(void *data)
{
	struct literal *literal = data;

	g_free(literal->text);
	pcre2_code_free(literal->caseless);
}

static GArray *compile_literals(const char *pattern, bool caseless)
{
	g_autoptr(GPtrArray) texts = required_literals(pattern, &caseless);
	GArray *literals = g_array_new(false, false, sizeof(struct literal));

	g_array_set_clear_func(literals, clear_literal);
	for (size_t i = 0; texts && i < texts->len; i++) {
		struct literal literal = { g_strdup(texts->pdata[i]) };

		if (caseless) {
			g_autofree char *escaped = g_regex_escape_string(literal.text, -1);

			literal.caseless = compile(escaped, UNICODE | PCRE2_CASELESS, NULL);
			g_assert(literal.caseless);
		}
		g_array_append_val(literals, literal);
	}
	return literals;
}

/* That is, on ASCII text. Unicode changes what some POSIX classes hold. */
static bool means_the_same_in_bytes(const char *pattern)
{
	return g_str_is_ascii(pattern) && !strstr(pattern, "[:");
}

Regex *regex_new(const char *pattern, bool ignore_case, GError **error)
{
	uint32_t caseless = ignore_case ? PCRE2_CASELESS : 0;
	pcre2_code *code = compile(pattern, UNICODE | caseless, error);

	if (!code)
		return NULL;

	Regex *regex = g_new(Regex, 1);

	regex->code = code;
	regex->for_ascii =
		means_the_same_in_bytes(pattern) ? compile(pattern, caseless, NULL) : NULL;
	regex->literals = compile_literals(pattern, ignore_case);
	regex->sees_returns = strstr(pattern, "\\r") || strchr(pattern, '\r');
	return regex;
}

void regex_free(Regex *regex)
{
	pcre2_code_free(regex->code);
	pcre2_code_free(regex->for_ascii);
	g_array_unref(regex->literals);
	g_free(regex);
}

Matcher *matcher_new(const Regex *regex)
{
	Matcher *matcher = g_malloc0(sizeof *matcher + regex->literals->len * sizeof(char *));

	matcher->regex = regex;
	matcher->data = pcre2_match_data_create(1, NULL);
	matcher->context = pcre2_match_context_create(NULL);
	matcher->stack = pcre2_jit_stack_create(FIRST_STACK, MOST_MEMORY, NULL);
	g_assert(matcher->data && matcher->context);
	pcre2_set_match_limit(matcher->context, MOST_STEPS);
	pcre2_set_heap_limit(matcher->context, MOST_MEMORY >> 10);
	pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
	return matcher;
}

void matcher_free(Matcher *matcher)
{
	pcre2_match_data_free(matcher->data);
	pcre2_match_context_free(matcher->context);
	pcre2_jit_stack_free(matcher->stack);
	g_free(matcher);
}

void matcher_start(Matcher *matcher, const char *text, const char *end)
{
	matcher->at = text;
	matcher->end = end;
	memset(matcher->sightings, 0, matcher->regex->literals->len * sizeof(char *));
}

/* Returns what pcre2_match() does, and sets `*match` if there is one. */
static int run(Matcher *matcher, const pcre2_code *code, const char *text, const char *end,
               const char **match)
{
	int outcome = pcre2_match(code, (PCRE2_SPTR)text, end - text, 0, 0, matcher->data,
	                          matcher->context);

	if (outcome >= 0)
		*match = text + pcre2_get_ovector_pointer(matcher->data)[0];
	return outcome;
}

static const char *seek(Matcher *matcher, const struct literal *literal)
{
	const char *at = matcher->at, *end = matcher->end;

	if (!literal->caseless)
		return seek_literal(at, end, literal->text, strlen(literal->text));
	/* If the search fails, `at` stays, and the pattern decides. */
	return run(matcher, literal->caseless, at, end, &at) == PCRE2_ERROR_NOMATCH ? end : at;
}

/* The start of the next line that could match, or the end. */
static const char *next_candidate(Matcher *matcher)
{
	const GArray *literals = matcher->regex->literals;
	const char *at = matcher->at, *end = matcher->end, *nearest = end;

	if (literals->len == 0)
		return at;
	for (size_t i = 0; i < literals->len; i++) {
		const char **sighting = &matcher->sightings[i];

		if (!*sighting || *sighting < at)
			*sighting = seek(matcher, &g_array_index(literals, struct literal, i));
		nearest = MIN(nearest, *sighting);
	}
	if (nearest == end)
		return end;

	const char *newline = memrchr(at, '\n', nearest - at);

	return newline ? newline + 1 : at;
}

static const pcre2_code *code_for(const Regex *regex, const char *line, const char *end)
{
	uint64_t bits = 0, word;

	for (; end - line >= (ptrdiff_t)sizeof word; line += sizeof word) {
		memcpy(&word, line, sizeof word);
		bits |= word;
	}
	for (; line < end; line++)
		bits |= (unsigned char)*line;
	return regex->for_ascii && !(bits & 0x8080808080808080) ? regex->for_ascii : regex->code;
}

bool matcher_next(Matcher *matcher, struct hit *hit, GError **error)
{
	const char *end = matcher->end;

	while ((hit->line = next_candidate(matcher)) < end) {
		const char *stop = memchr(hit->line, '\n', end - hit->line) ?: end;

		matcher->at = hit->next_line = stop + (stop < end);
		if (stop > hit->line && stop[-1] == '\r' && !matcher->regex->sees_returns)
			stop--;

		const pcre2_code *code = code_for(matcher->regex, hit->line, stop);
		int outcome = run(matcher, code, hit->line, stop, &hit->match);

		if (outcome >= 0)
			return true;
		if (outcome != PCRE2_ERROR_NOMATCH) {
			pcre2_failure(error, outcome);
			return failure_within(
				error,
				"the pattern backtracks too much on this line. Use fewer .* and no repeats within "
				"repeats, such as (a+)+, or leave this file out");
		}
	}
	hit->line = NULL;
	return true;
}
