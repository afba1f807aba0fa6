/* The matcher takes shortcuts. PCRE2 alone, on one line at a time, says what they must come to. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tests/support/scratch.h"
#include "toolworker/jailed/search/literals.h"
#include "toolworker/jailed/search/matcher.h"
#include "toolworker/jailed/search/seek.h"

enum {
	PATTERNS = 20000,
	LINES = 40
};

static const char *const pattern_parts[] = {
	"a",   "a",   "b",     "b",    "k",           "K",   "ab",    "é",       " ",       "1",
	",",   ":",   ".",     "^",    "$",           "|",   "|",     "(",       "(",       ")",
	")",   "(?:", "(?i)",  "(?i:", "(?x)",        "(?=", "(?!",   "(?<=",    "(?#",     "(a|b)",
	"[",   "[^",  "]",     "[ab]", "[[:upper:]]", "*",   "+",     "?",       "{",       "}",
	"{0}", "{2}", "{0,1}", "{,2}", "\\",          "\\.", "\\w",   "\\W",     "\\s",     "\\b",
	"\\d", "\\A", "\\z",   "\\1",  "\\Q",         "\\E", "\\x61", "\\x{e9}", "\\p{Lu}", "\\K",
};

static const char *const text_parts[] = {
	"a", "a", "b", "b", "A", "k", "K", "\u212a", "é",
	"É", " ", "1", ",", ".", "{", "}", "]",      "\xff",
};

#define jumble(random, parts, most) jumble_of(random, parts, G_N_ELEMENTS(parts), most)

static char *jumble_of(GRand *random, const char *const *parts, int count, int most)
{
	GString *text = g_string_new(NULL);

	for (int left = g_rand_int_range(random, 0, most + 1); left > 0; left--)
		g_string_append(text, parts[g_rand_int_range(random, 0, count)]);
	return g_string_free(text, false);
}

static uint64_t lines_by_pcre2(const char *pattern, bool ignore_case, char **lines)
{
	uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
	                                 options | (ignore_case ? PCRE2_CASELESS : 0), &(int){ 0 },
	                                 &(size_t){ 0 }, NULL);
	pcre2_match_data *data = pcre2_match_data_create(1, NULL);
	uint64_t matching = 0;

	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
	for (int i = 0; i < LINES; i++)
		if (pcre2_match(code, (PCRE2_SPTR)lines[i], strlen(lines[i]), 0, 0, data, NULL) >=
		    0)
			matching |= UINT64_C(1) << i;
	pcre2_match_data_free(data);
	pcre2_code_free(code);
	return matching;
}

static uint64_t lines_by_matcher(const Regex *regex, const char *text)
{
	g_autoptr(Matcher) matcher = matcher_new(regex);
	uint64_t matching = 0;
	struct hit hit;

	matcher_start(matcher, text, text + strlen(text));
	for (int line = 0; matcher_next(matcher, &hit, NULL) && hit.line;) {
		for (; text < hit.line; text++)
			line += *text == '\n';
		matching |= UINT64_C(1) << line;
	}
	return matching;
}

static void the_shortcuts_change_no_result(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	char *lines[LINES + 2] = { [LINES] = "" };

	for (int i = 0; i < LINES; i++)
		lines[i] = (char *)until_teardown(jumble(random, text_parts, 8));

	g_autofree char *text = g_strjoinv("\n", lines);

	for (int i = 0; i < PATTERNS; i++) {
		g_autofree char *pattern = jumble(random, pattern_parts, 6);
		g_autoptr(Regex) regex = regex_new(pattern, i % 2, NULL);

		if (regex && lines_by_matcher(regex, text) != lines_by_pcre2(pattern, i % 2, lines))
			fail_msg("the results differ for /%s/%s", pattern, i % 2 ? "i" : "");
	}
}

static const char *literals(const char *pattern)
{
	g_autoptr(GPtrArray) set = required_literals(pattern, &(bool){ false });

	if (!set)
		return "(none)";
	g_ptr_array_add(set, NULL);
	return until_teardown(g_strjoinv(" ", (char **)set->pdata));
}

static void usual_patterns_have_literals_to_look_for(void **state)
{
	assert_string_equal(literals("[A-Z]+_SUSPEND"), "_SUSPEND");
	assert_string_equal(literals("def\\s+\\w+\\("), "def");
	assert_string_equal(literals("\\b(save|load)\\b"), "save load");
	assert_string_equal(literals("(?i)colou?r"), "colo");
	assert_string_equal(literals("^[[:space:]]*os\\.path"), "os.path");
	assert_string_equal(literals("word|\\d+"), "(none)");
}

static void a_literal_is_found_wherever_it_lies(void **state)
{
	static const char *const sought[] = { "x", "xy", "x-y-z", "\xc3\xa9t\xc3\xa9" };
	enum {
		SIZE = 700
	};

	for (size_t i = 0; i < G_N_ELEMENTS(sought); i++) {
		size_t length = strlen(sought[i]);

		for (size_t at = 0; at + length <= SIZE; at++) {
			g_autofree char *text = memset(g_malloc(SIZE), '\n', SIZE);
			const char *cut = text + at + length - 1;

			if (length == 5 && at >= length) /* right at both ends and in the middle */
				*((char *)memcpy(text, sought[i], length) + 1) = '?';
			assert_ptr_equal(seek_literal(text, text + SIZE, sought[i], length),
			                 text + SIZE);
			memcpy(text + at, sought[i], length);
			assert_ptr_equal(seek_literal(text, text + SIZE, sought[i], length),
			                 text + at);
			assert_ptr_equal(seek_literal(text, cut, sought[i], length), cut);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_shortcuts_change_no_result),
		scratch_test(a_literal_is_found_wherever_it_lies),
		scratch_test(usual_patterns_have_literals_to_look_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
