/* Styled text, tables and diffs, without a terminal. */
#include "agentctl/terminal/diff.h"
#include "agentctl/terminal/table.h"
#include "agentctl/terminal/wording.h"
#include "tests/support/scratch.h"

static const char *exported(const char *text, bool colour)
{
	GString *out = g_string_new(NULL);

	styled_export(out, text, colour);
	return until_teardown(g_string_free(out, false));
}

static const char *wrapped(const char *text, int columns, enum breaking breaking)
{
	g_autoptr(GString) out = g_string_new(NULL);

	styled_wrap(out, text, (struct margin){ "", "", columns }, breaking);
	return format("%s", out->str);
}

static const char *cut(const char *text, int columns)
{
	g_autoptr(GString) out = g_string_new(NULL);

	styled_cut(out, text, columns);
	return exported(out->str, false);
}

static const char *diff(const char *old_text, const char *new_text)
{
	g_autoptr(GString) out = g_string_new(NULL);

	diff_render(out, old_text, new_text, 80);
	return exported(out->str, false);
}

static const char *two_rows(const char *last_cell, int columns, enum overflow overflow)
{
	g_autoptr(Table) table = table_new();

	table_row(table);
	table_cell(table, BOLD "NAME");
	table_cell(table, "NOTE");
	table_row(table);
	table_cell(table, "日本語");
	table_cell(table, "%s", last_cell);
	return exported(until_teardown(table_render(table, columns, overflow)), false);
}

static void styles_become_escape_sequences_or_nothing(void **state)
{
	assert_string_equal(exported(RED "a" PLAIN "b", true), "\033[31ma\033[0mb");
	assert_string_equal(exported(RED "a" PLAIN "b", false), "ab");
}

static void controls_are_spelled_out_even_in_colour(void **state)
{
	assert_string_equal(exported("\033]0;title\a\r\b", true), "\\x1b]0;title\\x07\\r\\x08");
	assert_string_equal(exported("\xc2\x9b"
	                             "2J \xe2\x80\xae"
	                             "txt",
	                             true),
	                    "\\u009b2J \\u202etxt");
}

static void rows_break_between_words_and_keep_their_style(void **state)
{
	assert_string_equal(wrapped(RED "one two three", 8, BETWEEN_WORDS),
	                    RED "one two" PLAIN "\n" RED "three" PLAIN "\n");
}

static void a_word_wider_than_the_window_is_split(void **state)
{
	assert_string_equal(exported(wrapped("abcdefg", 3, BETWEEN_WORDS), false), "abc\ndef\ng\n");
	assert_string_equal(exported(wrapped("日本語", 1, ANYWHERE), false), "日\n本\n語\n");
}

static void breaking_anywhere_loses_no_space(void **state)
{
	assert_string_equal(exported(wrapped("rm  -r  /", 4, ANYWHERE), false), "rm  \n-r  \n/\n");
}

static void a_cut_line_counts_columns_and_not_bytes(void **state)
{
	assert_string_equal(cut("日本語です", 7), "日本語…");
	assert_string_equal(cut("日本語", 6), "日本語");
	assert_string_equal(cut("a\nb", 80), "a\\nb");
}

static void table_columns_line_up(void **state)
{
	assert_string_equal(two_rows("wide", 80, CUT_CELLS), "NAME    NOTE\n日本語  wide\n");
}

static void a_narrow_table_gives_up_its_widest_column_first(void **state)
{
	assert_string_equal(two_rows("one two three", 16, CUT_CELLS),
	                    "NAME    NOTE\n日本語  one two…\n");
	assert_string_equal(two_rows("one two three", 16, WRAP_CELLS),
	                    "NAME    NOTE\n日本語  one two\n        three\n");
}

static void a_cell_cannot_forge_a_row(void **state)
{
	assert_string_equal(two_rows("ls\nroot  ok", UNLIMITED, CUT_CELLS),
	                    "NAME    NOTE\n日本語  ls\\nroot  ok\n");
}

static void a_diff_shows_changes_with_a_line_around_them(void **state)
{
	assert_string_equal(diff("1\n2\n3\n4\n5\n6\n7\n", "1\ntwo\n3\n4\n5\n6\n7\n8\n"),
	                    "    1\n  - 2\n  + two\n    3\n  ⋮\n    7\n  + 8\n");
	assert_string_equal(diff("", "new\n"), "  + new\n");
	assert_string_equal(diff("same\n", "same\n"), "");
}

static void a_long_diff_says_how_much_is_left_out(void **state)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (int i = 1; i <= 5000; i++)
		g_string_append_printf(text, "line %d\n", i);
	assert_contains(diff("", text->str), "  + line 40\n  … 4960 more lines\n");
}

static void durations_use_the_unit_that_suits_them(void **state)
{
	assert_string_equal(until_teardown(duration_text(999)), "999ms");
	assert_string_equal(until_teardown(duration_text(1250)), "1.2s");
	assert_string_equal(until_teardown(duration_text(125000)), "2m05s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(styles_become_escape_sequences_or_nothing),
		cmocka_unit_test(controls_are_spelled_out_even_in_colour),
		cmocka_unit_test(rows_break_between_words_and_keep_their_style),
		cmocka_unit_test(a_word_wider_than_the_window_is_split),
		cmocka_unit_test(breaking_anywhere_loses_no_space),
		cmocka_unit_test(a_cut_line_counts_columns_and_not_bytes),
		cmocka_unit_test(table_columns_line_up),
		cmocka_unit_test(a_narrow_table_gives_up_its_widest_column_first),
		cmocka_unit_test(a_cell_cannot_forge_a_row),
		cmocka_unit_test(a_diff_shows_changes_with_a_line_around_them),
		cmocka_unit_test(a_long_diff_says_how_much_is_left_out),
		cmocka_unit_test(durations_use_the_unit_that_suits_them),
	};

	return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
