/* find, whose arguments are a language of their own. Its operands are its starting points. */
#include "common/text.h"
#include "policy/shell/programs.h"
#include "policy/shell/walker.h"

static const char *const leading_options[] = { "-H", "-L", "-P", NULL };
static const char *const runners[] = { "-exec", "-execdir", "-ok", "-okdir", NULL };

/* With nothing but these, find reaches every file below its starting points. */
static const char *const unselective[] = {
	"-delete", "-depth", "-follow", "-maxdepth", "-mindepth",
	"-mount",  "-print", "-print0", "-xdev",     NULL,
};

static bool selects(const char *const *word)
{
	if (text_equal(*word, "-type"))
		return !text_equal(word[1], "f") && !text_equal(word[1], "d");
	return !g_strv_contains(unselective, *word) && !g_strv_contains(runners, *word);
}

/* Copies the command that follows -exec, and returns the word after its end. */
static const char *const *read_command(const char *const *word, GPtrArray *commands)
{
	for (; *word && !text_equal(*word, ";"); word++) {
		if (text_equal(*word, "+") && text_equal(word[-1], "{}"))
			break;
		words_add(commands, *word);
	}
	g_ptr_array_add(commands, NULL);
	return *word ? word + 1 : word;
}

/* `commands` gets the words of each command to run, with a null after each. */
static void read_arguments(struct invocation *find, GPtrArray *commands)
{
	const char *const *word = find->words + 1;

	while (*word && g_strv_contains(leading_options, *word))
		word++;
	for (; *word && strspn(*word, "-(!") == 0; word++)
		words_add(find->operands, *word);
	if (!find->operands->len)
		g_ptr_array_add(find->operands, ".");
	while (*word) {
		struct flag option = { *word };

		if (**word == '-') {
			g_array_append_val(find->options, option);
			find->traits |= selects(word) ? TRAIT_FILTERED : 0;
		}
		word = g_strv_contains(runners, *word) ? read_command(word + 1, commands)
		                                       : word + 1;
	}
	/* Files near the top leave every folder whole. */
	if (option_among(find, "-maxdepth") && g_strv_contains(find->words, "f"))
		find->traits |= TRAIT_FILTERED;
}

/* A path that stands for all that is found below `start`. A search of the root or of home stands
 * for the whole of it, however selective. */
static const char *found_below(struct walker *walker, const struct invocation *find,
                               const char *start)
{
	g_autofree char *path = shell_path(start, find->cwd);
	bool sweeping = text_equal(path, "/") || text_equal(path, walker->visit->home);

	if (sweeping || !(find->traits & TRAIT_FILTERED))
		return start;
	return walker_join(walker, WORDS(start, UNKNOWN), "/");
}

const char *walk_find(struct walker *walker, struct invocation *find)
{
	g_autoptr(GPtrArray) commands = g_ptr_array_new();
	g_autoptr(GPtrArray) found = words_new();

	read_arguments(find, commands);
	walker_announce(walker, find);
	for (size_t i = 0; i < find->operands->len; i++)
		words_add(found, found_below(walker, find, find->operands->pdata[i]));

	const char *const *items = words_in(found);

	for (size_t i = 0; i < commands->len; i += g_strv_length((char **)commands->pdata + i) + 1)
		walk_for_each(walker, words_in(commands) + i, "{}", items);
	return commands->len ? NULL : walker_join(walker, items, "\n");
}
