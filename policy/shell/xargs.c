/* Commands that are filled in from a list of items, as by xargs and find -exec. */
#include "policy/shell/programs.h"
#include "policy/shell/walker.h"

static const char *replaced(struct walker *walker, const char *word, const char *placeholder,
                            const char *item)
{
	g_autoptr(GString) result = g_string_new(NULL);

	for (const char *at;
	     *placeholder && (at = strstr(word, placeholder)) && walker_spend(walker, strlen(item));
	     word = at + strlen(placeholder))
		g_string_append(g_string_append_len(result, word, at - word), item);
	return walker_keep(walker, g_string_append(result, word)->str);
}

void walk_for_each(struct walker *walker, const char *const *words, const char *placeholder,
                   const char *const *items)
{
	for (; *words && *items && walker_spend(walker, 1); items++) {
		g_autoptr(GPtrArray) filled = words_new();

		if (!**items)
			continue;
		for (const char *const *word = words; *word; word++)
			words_add(filled, replaced(walker, *word, placeholder, *items));
		walk_program(walker, words_in(filled));
	}
}

void walk_xargs(struct walker *walker, const struct invocation *xargs)
{
	const struct flag *replace = option_among(xargs, "-I -i --replace");
	const char *input = walker_keep(walker, walker->context.input.text ?: UNKNOWN);
	g_auto(GStrv) items = g_strsplit_set(input, " \t\n", -1);
	g_autoptr(GPtrArray) words = words_new();

	walker->context.input = (struct stream){ 0 };
	if (!xargs->operands->len)
		return;
	if (replace) {
		walk_for_each(walker, words_in(xargs->operands), replace->value ?: "{}",
		              (const char *const *)items);
		return;
	}
	g_ptr_array_extend(words, xargs->operands, NULL, NULL);
	for (char **item = items; *item; item++)
		if (**item)
			words_add(words, walker_keep(walker, *item));
	walk_program(walker, words_in(words));
}
