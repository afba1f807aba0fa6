#include "toolworker/jailed/search/globs.h"

#include <string.h>

enum {
	LONGEST_PATTERN = 4096,   /* bytes; a longer one is refused */
	MOST_ALTERNATIVES = 1024, /* that its braces may expand to */
};

Globs *globs_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)wildcard_free);
}

/* The next character, past an escaped one or a short class such as `[{]`. */
static const char *next(const char *at)
{
	if (at[0] == '\\' && at[1])
		return at + 2;
	return at[0] == '[' && at[1] && at[2] == ']' ? at + 3 : at + 1;
}

/* The first of `stops` that is outside all braces opened from `at` on, or the end. */
static const char *find_outside_braces(const char *at, const char *stops)
{
	for (int depth = 0; *at && (depth > 0 || !strchr(stops, *at)); at = next(at))
		depth += (*at == '{') - (*at == '}' && depth > 0);
	return at;
}

static void add_variant(GPtrArray *patterns, const char *pattern, const char *open,
                        const char *close, const char *choice, const char *choice_end)
{
	g_ptr_array_add(patterns, g_strdup_printf("%.*s%.*s%s", (int)(open - pattern), pattern,
	                                          (int)(choice_end - choice), choice, close + 1));
}

/* Adds a pattern for each choice in the first braces. False if there are none. */
static bool expand_first(GPtrArray *patterns, const char *pattern)
{
	const char *open = find_outside_braces(pattern, "{");
	const char *close = *open ? find_outside_braces(open + 1, "}") : open;

	if (!*close)
		return false;
	for (const char *end = open; end < close;) {
		const char *choice = end + 1;

		end = find_outside_braces(choice, ",}");
		add_variant(patterns, pattern, open, close, choice, end);
	}
	return true;
}

static Wildcard *wildcard_in(const char *folder, const char *pattern, bool any_depth)
{
	g_autoptr(GString) whole = g_string_new(NULL);

	for (; *folder; folder++)
		g_string_append_c(strchr("*?[\\", *folder) ? g_string_append_c(whole, '\\') : whole,
		                  *folder);
	g_string_append(whole, any_depth && !strchr(pattern, '/') ? "/**/" : "/");
	return wildcard_new(g_string_append(whole, pattern)->str, DIALECT_GLOB);
}

bool globs_add(Globs *globs, const char *folder, const char *pattern, bool any_depth,
               GError **error)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
	size_t alternatives = 0;

	if (strlen(pattern) > LONGEST_PATTERN)
		return failure(error, "a glob may have at most %d bytes", LONGEST_PATTERN);
	/* Templates have folders such as {{name}}. Braces without a comma may mean either. */
	if (strchr(pattern, '{') && !strchr(pattern, ','))
		g_ptr_array_add(globs, wildcard_in(folder, pattern, any_depth));

	g_ptr_array_add(pending, g_strdup(pattern));
	while (pending->len > 0) {
		g_autofree char *last = g_ptr_array_steal_index(pending, pending->len - 1);

		if (!expand_first(pending, last)) {
			g_ptr_array_add(globs, wildcard_in(folder, last, any_depth));
			alternatives++;
		}
		if (alternatives + pending->len > MOST_ALTERNATIVES)
			return failure(
				error,
				"the braces make more than %d alternatives. Use * or a class",
				MOST_ALTERNATIVES);
	}
	return true;
}

bool globs_any(const Globs *globs, bool (*test)(const Wildcard *, const char *), const char *path)
{
	for (size_t i = 0; i < globs->len; i++)
		if (test(globs->pdata[i], path))
			return true;
	return false;
}
