#include <fcntl.h>

#include "tests/support/scratch.h"
#include "tests/toolworker/ignored.h"

/* A path that ends with a slash is a folder. */
static bool ignored(Scratch *scratch, const char *path)
{
	auto_fd int top = open(scratch->workspace, O_PATH);
	bool is_folder = g_str_has_suffix(path, "/");
	g_autofree char *bare = g_strndup(path, strlen(path) - is_folder);

	return path_is_ignored(top, bare, is_folder);
}

static void rules_mean_what_they_mean_to_git(void **state)
{
	static const struct {
		const char *rules, *ignores, *keeps;
	} cases[] = {
		{ "*.o", "a/b/.x.o", "a.out" },
		{ "/out", "out/a", "src/out" },
		{ "a/b", "a/b", "x/a/b" },
		{ "out/", "src/out/", "src/out" },
		{ "a/**", "a/b/c", "a/" },
		{ "a/**/z", "a/z", "a/bz" },
		{ "**/a/z", "x/y/a/z", "a/y/z" },
		{ "a/*z", "a/yz", "a/y/z" },
		{ "*.o\n!keep.o", "a.o", "keep.o" },
		{ "out\n!out/keep", "out/keep", "keep" },
		{ "out/*\n!out/keep", "out/a", "out/keep" },
		{ "#a\n\\#b", "#b", "#a" },
		{ "\\!a", "!a", "a" },
		{ "a  ", "a", "a " },
		{ "a\\  ", "a ", "a" },
		{ "a\\\nb", "b", "a\\" },
		{ "\xef\xbb\xbfx\r\ny\r\n", "x", "y\r" },
		{ "[!a-c][[:digit:]]", "d1", "b1" },
		{ "[id]", "i", "[id]" },
		{ "[a\nb", "b", "[a" },
		{ "{a,b}", "{a,b}", "a" },
		{ "/\n!\n//\n./a\nb", "b", "a" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		put_file(*state, ".gitignore", cases[i].rules);
		if (!ignored(*state, cases[i].ignores) || ignored(*state, cases[i].keeps))
			fail_msg("%s should ignore %s and keep %s", cases[i].rules,
			         cases[i].ignores, cases[i].keeps);
	}
}

static void the_nearest_file_decides_and_info_exclude_comes_last(void **state)
{
	put_file(*state, ".git/info/exclude", "*.a\n*.b\n*.c\n");
	put_file(*state, ".gitignore", "!*.b\n");
	put_file(*state, "src/.gitignore", "!*.c\n/x.b\n");

	assert_true(ignored(*state, "src/x.a"));
	assert_true(ignored(*state, "src/x.b"));
	assert_false(ignored(*state, "src/y.b"));
	assert_false(ignored(*state, "src/x.c"));
	assert_true(ignored(*state, "x.c"));
}

static void a_repository_inside_another_has_its_own_rules(void **state)
{
	put_file(*state, ".gitignore", "*.a\n");
	put_file(*state, "inner/.git/info/exclude", "/x.b\n");
	put_file(*state, "submodule/.git", "gitdir: elsewhere\n");

	assert_false(ignored(*state, "inner/x.a"));
	assert_true(ignored(*state, "inner/x.b"));
	assert_false(ignored(*state, "submodule/x.a"));
}

static void an_ignore_file_that_is_a_link_or_a_fifo_is_not_read(void **state)
{
	put_file(*state, "../outside/info/exclude", "*\n");
	host_shell(*state, "ln -s ../outside .git; ln -s ../outside/info/exclude .gitignore;"
	                   "mkdir a; mkfifo a/.gitignore");

	assert_false(ignored(*state, "a/x"));
}

static void a_huge_ignore_file_is_cut_between_lines(void **state)
{
	const char *comment = until_teardown(g_strnfill((1 << 20) - strlen("early\n\n*"), '#'));

	put_file(*state, ".gitignore", format("early\n%s\n*.late\n", comment));

	assert_true(ignored(*state, "early"));
	assert_false(ignored(*state, "x.late"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(rules_mean_what_they_mean_to_git),
		scratch_test(the_nearest_file_decides_and_info_exclude_comes_last),
		scratch_test(a_repository_inside_another_has_its_own_rules),
		scratch_test(an_ignore_file_that_is_a_link_or_a_fifo_is_not_read),
		scratch_test(a_huge_ignore_file_is_cut_between_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
