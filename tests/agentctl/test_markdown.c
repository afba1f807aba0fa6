#include "agentctl/terminal/markdown.h"
#include "tests/support/scratch.h"

static const char *styled(const char *markdown, int columns)
{
	GString *out = g_string_new(NULL);

	markdown_render(out, markdown, strlen(markdown), columns);
	return until_teardown(g_string_free(out, false));
}

static const char *plain(const char *markdown, int columns)
{
	GString *out = g_string_new(NULL);

	styled_export(out, styled(markdown, columns), false);
	return until_teardown(g_string_free(out, false));
}

static const char *unsettled(const char *text)
{
	return text + markdown_settled(text);
}

static void marks_become_styles(void **state)
{
	assert_string_equal(plain("# Title\n\n*a* **b** `c`", 80), "Title\n\na b c\n");
	assert_contains(styled("**b `c` d**", 80), BOLD "b " CYAN "c" PLAIN BOLD " d" PLAIN);
}

static void lists_nest_and_wrap_under_their_own_text(void **state)
{
	assert_string_equal(plain("9. first of two items\n   - inner\n10. [x] done", 20),
	                    "9. first of two\n   items\n   • inner\n10. [x] done\n");
}

static void code_keeps_its_spaces_and_its_marks(void **state)
{
	assert_string_equal(plain("So:\n```c\nif (*a *b)\n\n\treturn;\n```\nDone.", 80),
	                    "So:\n\n  if (*a *b)\n  \n      return;\n\nDone.\n");
}

static void quotes_and_tables_are_laid_out(void **state)
{
	assert_string_equal(plain("> said", 80), "│ said\n");
	assert_string_equal(plain("|a|b|\n|---|---|\n|long|x|", 80), "a     b\nlong  x\n");
}

static void a_link_shows_where_it_leads(void **state)
{
	assert_string_equal(plain("[the docs](https://a.example)", 80),
	                    "the docs (https://a.example)\n");
	assert_string_equal(plain("<https://a.example>", 80), "https://a.example\n");
	assert_string_equal(plain("[not-a.example](a.example)", 80), "not-a.example (a.example)\n");
}

static void angle_brackets_are_text(void **state)
{
	assert_string_equal(plain("Vec<T> &amp; <stdio.h>", 80), "Vec<T> & <stdio.h>\n");
}

static void an_entity_cannot_smuggle_a_control_in(void **state)
{
	assert_string_equal(plain("&#27;[2J \033[2J", 80), "&#27;[2J \\x1b[2J\n");
}

static void only_whole_blocks_are_settled(void **state)
{
	assert_string_equal(unsettled("one\n\ntw"), "tw");
	assert_string_equal(unsettled("- item\n\n  more"), "- item\n\n  more");
	assert_string_equal(unsettled("a\n\n```\nb\n\nc"), "```\nb\n\nc");
	assert_string_equal(unsettled("````\n```\n\nb\n````\n\nc"), "c");
}

static void no_mixture_of_marks_overflows_a_window(void **state)
{
	static const char *const pieces[] = {
		"\n",  "\n\n", "> ",   "- ",    "1. ",    "```",  "*",           "**",
		"`",   "~~",   "[",    "](x)",  "![",     "|",    "|---|---|\n", "# ",
		"---", "\t",   "    ", "word ", "日本語", "\033", "&amp;",       "[ ] ",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 2000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		int columns = g_rand_int_range(random, 10, 60);

		for (int i = 0; i < 40; i++)
			g_string_append(text,
			                pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

		g_auto(GStrv) rows = g_strsplit(plain(text->str, columns), "\n", -1);

		for (char **row = rows; *row; row++)
			if (styled_width(*row) > columns || strchr(*row, '\033'))
				fail_msg("in %d columns, '%s' came of:\n%s", columns, *row,
				         text->str);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marks_become_styles),
		cmocka_unit_test(lists_nest_and_wrap_under_their_own_text),
		cmocka_unit_test(code_keeps_its_spaces_and_its_marks),
		cmocka_unit_test(quotes_and_tables_are_laid_out),
		cmocka_unit_test(a_link_shows_where_it_leads),
		cmocka_unit_test(angle_brackets_are_text),
		cmocka_unit_test(an_entity_cannot_smuggle_a_control_in),
		cmocka_unit_test(only_whole_blocks_are_settled),
		cmocka_unit_test(no_mixture_of_marks_overflows_a_window),
	};

	return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
