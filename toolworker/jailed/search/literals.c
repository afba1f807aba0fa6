/* Reads just enough of a regular expression to find plain text in it. Giving up costs only speed
 * and a wrong guess would lose matches, so whatever is unfamiliar ends the attempt. */
#include "toolworker/jailed/search/literals.h"

#include <stdint.h>
#include <string.h>

enum {
	MOST_LITERALS = 16,
	LONGEST_LITERAL = 64, /* more would select no better */
};

struct reader {
	const char *at;
	bool caseless;
	bool lost;
};

static GPtrArray *read_alternatives(struct reader *reader);

static void give_up(struct reader *reader)
{
	reader->lost = true;
	reader->at = "";
}

static bool skip(struct reader *reader, const char *text)
{
	if (!g_str_has_prefix(reader->at, text))
		return false;
	reader->at += strlen(text);
	return true;
}

static void skip_past(struct reader *reader, char end)
{
	const char *found = strchr(reader->at, end);

	if (found)
		reader->at = found + 1;
	else
		give_up(reader);
}

/* A set selects about as well as its shortest member. */
static size_t strength(const GPtrArray *set)
{
	size_t shortest = set ? SIZE_MAX : 0;

	for (size_t i = 0; set && i < set->len; i++)
		shortest = MIN(shortest, strlen(set->pdata[i]));
	return shortest;
}

static void keep_stronger(GPtrArray **best, GPtrArray *set)
{
	if (strength(set) <= strength(*best))
		return;
	g_clear_pointer(best, g_ptr_array_unref);
	*best = g_ptr_array_ref(set);
}

static void end_run(GPtrArray **best, GString *run)
{
	g_autoptr(GPtrArray) set = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(set, g_strdup(run->str));
	keep_stronger(best, set);
	g_string_truncate(run, 0);
}

/* After a backslash: the character that it escapes, or 0 for a class or an assertion. */
static gunichar read_escape(struct reader *reader)
{
	char c = *reader->at;

	if (g_ascii_ispunct(c) || c == ' ')
		return *reader->at++;
	if (c && strchr("AbBdDhHnrsStwWzZ", c))
		reader->at++;
	else if (skip(reader, "p{") || skip(reader, "P{") || skip(reader, "x{"))
		skip_past(reader, '}');
	else
		give_up(reader);
	return 0;
}

static void skip_class_name(struct reader *reader)
{
	while (g_ascii_islower(*reader->at))
		reader->at++;
	if (!skip(reader, ":]"))
		give_up(reader);
}

static void skip_class(struct reader *reader)
{
	skip(reader, "^");
	skip(reader, "]");
	while (!reader->lost && !skip(reader, "]")) {
		if (skip(reader, "\\"))
			read_escape(reader);
		else if (skip(reader, "[:"))
			skip_class_name(reader);
		else if (!*reader->at)
			give_up(reader);
		else
			reader->at++;
	}
}

/* After an opening parenthesis. PCRE2 has already limited how deep they nest. */
static GPtrArray *read_group(struct reader *reader)
{
	bool asserts = skip(reader, "?=") || skip(reader, "?!") || skip(reader, "?<=") ||
	               skip(reader, "?<!");

	if (!asserts && skip(reader, "?i")) {
		reader->caseless = true;
		if (*reader->at != ')' && !skip(reader, ":"))
			give_up(reader);
	} else if (!asserts && !skip(reader, "?:") && strchr("?*", *reader->at)) {
		give_up(reader);
	}

	g_autoptr(GPtrArray) set = read_alternatives(reader);

	if (!skip(reader, ")"))
		give_up(reader);
	return asserts ? NULL : g_steal_pointer(&set);
}

/* The character that the item stands for, or else 0 and perhaps a group's literals. */
static gunichar read_item(struct reader *reader, GPtrArray **group)
{
	gunichar c = g_utf8_get_char(reader->at);

	reader->at = g_utf8_next_char(reader->at);
	if (c == '\\')
		return read_escape(reader);
	if (c == '[')
		skip_class(reader);
	else if (c == '(')
		*group = read_group(reader);
	else if (c != '.' && c != '^' && c != '$')
		return c;
	return 0;
}

enum repeat {
	ONCE,
	AT_LEAST_ONCE,
	PERHAPS_NEVER
};

/* Versions of PCRE2 differ on which braces make a count, so all that might are taken for one. */
static enum repeat read_repeat(struct reader *reader)
{
	const char *start = reader->at;
	size_t counts = *start == '{' ? strspn(start + 1, "0123456789, \t") : 0;

	if (counts > 0 && start[counts + 1] == '}')
		reader->at += counts + 2;
	reader->at += strspn(reader->at, "*+?");
	if (reader->at == start)
		return ONCE;
	return *start == '+' ? AT_LEAST_ONCE : PERHAPS_NEVER;
}

static GPtrArray *read_sequence(struct reader *reader)
{
	GPtrArray *best = NULL;
	g_autoptr(GString) run = g_string_new(NULL);

	while (!strchr("|)", *reader->at)) {
		g_autoptr(GPtrArray) group = NULL;
		gunichar c = read_item(reader, &group);
		enum repeat repeat = read_repeat(reader);

		/* Braces that PCRE2 took for text leave the next count with nothing to apply to. */
		if (repeat != ONCE && *reader->at == '{')
			give_up(reader);
		if (repeat != PERHAPS_NEVER)
			keep_stronger(&best, group);
		if (repeat != PERHAPS_NEVER && c)
			g_string_append_unichar(run, c);
		if (repeat != ONCE || !c || run->len >= LONGEST_LITERAL)
			end_run(&best, run);
	}
	end_run(&best, run);
	return best;
}

static GPtrArray *read_alternatives(struct reader *reader)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
	bool each_has_some = true;

	do {
		GPtrArray *set = read_sequence(reader);

		if (set)
			g_ptr_array_extend_and_steal(all, set);
		else
			each_has_some = false;
	} while (skip(reader, "|"));
	return each_has_some && all->len <= MOST_LITERALS ? g_steal_pointer(&all) : NULL;
}

GPtrArray *required_literals(const char *pattern, bool *caseless)
{
	struct reader reader = { .at = pattern };
	g_autoptr(GPtrArray) set = read_alternatives(&reader);

	*caseless |= reader.caseless;
	return reader.lost || *reader.at ? NULL : g_steal_pointer(&set);
}
