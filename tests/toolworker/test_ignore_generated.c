/* Trees from seeded random numbers, on which git and ripgrep say what is right. */
#include <fcntl.h>

#include "tests/support/mcp_client.h"
#include "tests/toolworker/ignored.h"

enum {
	TREES = 12
};

#define pick(random, list) (list)[g_rand_int_range(random, 0, G_N_ELEMENTS(list))]

static const char *const folders[] = { "a", "b", "ab", "out", ".d" };
static const char *const files[] = { "x.c", "y.c", "x.o", "a.h", ".e", "x y", "[x]", "ba" };
static const char *const rule_names[] = {
	"a", "b",  "out",  "x.c",    "*",  "*.c", "*.[ho]",  "x*", "*b*",
	"?", "a?", "[!a]", "[a-c]*", ".*", "x y", "\\[x\\]", "**",
};
static const char *const words[] = { "foo", "Foo", "bar", "foo_bar", "é", "42", " ", "\t", "(" };
static const char *const patterns[] = {
	"foo",        "^bar",       "foo$", "\\bfoo\\b", "foo|42",
	"[a-z]+_bar", "\\w\\s+\\(", "^$",   "(foo){2}",  "é.",
};

static const char *random_rules(GRand *random)
{
	GString *text = g_string_new(NULL);

	for (int rules = g_rand_int_range(random, 1, 4); rules > 0; rules--) {
		g_string_append(text, pick(random, ((const char *[]){ "", "", "/", "!", "!/" })));
		g_string_append(text, pick(random, rule_names));
		while (g_rand_int_range(random, 0, 3) == 0)
			g_string_append_printf(text, "/%s", pick(random, rule_names));
		g_string_append(text, pick(random, ((const char *[]){ "\n", "\n", "/\n", " \n" })));
	}
	return until_teardown(g_string_free(text, false));
}

static const char *random_text(GRand *random)
{
	GString *text = g_string_new(NULL);

	for (int left = g_rand_int_range(random, 0, 20); left > 0; left--)
		g_string_append(text, g_rand_int_range(random, 0, 3) ? pick(random, words) : "\n");
	return until_teardown(g_string_free(text, false));
}

/* Replaces the workspace's contents. */
static void generate(Scratch *scratch, GRand *random)
{
	host_shell(scratch, "find . -mindepth 1 -delete; git init -q --template=");
	put_file(scratch, ".git/info/exclude", random_rules(random));
	for (int i = 0; i < 60; i++) {
		const char *folder = ".";

		for (int depth = g_rand_int_range(random, 0, 4); depth > 0; depth--)
			folder = format("%s/%s", folder, pick(random, folders));
		if (i % 6 == 0)
			put_file(scratch, format("%s/.gitignore", folder), random_rules(random));

		const char *path = format("%s/%s", folder, pick(random, files));

		put_file(scratch, path, random_text(random));
	}
}

static void the_same_paths_are_ignored_as_by_git(void **state)
{
	Scratch *scratch = *state;
	auto_fd int top = open(scratch->workspace, O_PATH);

	need_program("git");
	for (int seed = 0; seed < TREES; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GString) ours = g_string_new(NULL);

		generate(scratch, random);
		host_shell(scratch,
		           "find . -mindepth 1 -name .git -prune -o -printf '%P\\n' >../paths");

		g_auto(GStrv) paths = g_strsplit(file_text(scratch, "../paths"), "\n", -1);

		for (char **path = paths; **path; path++)
			if (path_is_ignored(
				    top, *path,
				    g_file_test(scratch_path(scratch, *path), G_FILE_TEST_IS_DIR)))
				g_string_append_printf(ours, "%s\n", *path);
		assert_string_equal(
			ours->str,
			host_shell(scratch, "git check-ignore --stdin <../paths || (($? == 1))"));
	}
}

/* The lines of a result that begin with a path, sorted. */
static const char *sorted(Scratch *scratch, const char *text)
{
	put_file(scratch, "../lines", text);
	return host_shell(scratch,
	                  "sed '/^No /d; /^\\[Skipped/d; /^--$/d; /^$/d; /\\/$/d' ../lines | sort");
}

static const char *ripgrep(Scratch *scratch, const char *arguments)
{
	return sorted(scratch, host_shell(scratch, format("rg --hidden -g '!.git' %s . | cut -c3-",
	                                                  arguments)));
}

static void glob_and_grep_find_what_ripgrep_finds(void **state)
{
	need_program("git");
	need_program("rg");
	for (int seed = 0; seed < TREES; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);

		generate(*state, random);

		g_autoptr(Client) client = client_start(*state, NULL);
		const char *pattern = pick(random, patterns);
		Result *listed = call_tool(client, "glob", "{s:s}", "pattern", "**");
		Result *found = call_tool(client, "grep", "{s:s, s:i, s:b}", "pattern", pattern,
		                          "context", seed % 3, "ignore_case", seed % 2);

		assert_string_equal(sorted(*state, listed->text), ripgrep(*state, "--files"));
		assert_string_equal(sorted(*state, found->text),
		                    ripgrep(*state, format("-n -C%d %s '%s'", seed % 3,
		                                           seed % 2 ? "-i" : "", pattern)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_same_paths_are_ignored_as_by_git),
		scratch_test(glob_and_grep_find_what_ripgrep_finds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
