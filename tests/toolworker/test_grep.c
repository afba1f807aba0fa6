#include "tests/support/mcp_client.h"

#define grep(client, pattern) call_tool(client, "grep", "{s:s}", "pattern", pattern)
#define grep_with(client, pattern, key, value) \
	call_tool(client, "grep", "{s:s, s:s}", "pattern", pattern, key, value)
#define grep_around(client, pattern, lines) \
	call_tool(client, "grep", "{s:s, s:i}", "pattern", pattern, "context", lines)

static const char *repeated(char c, size_t count)
{
	return until_teardown(g_strnfill(count, c));
}

static void grep_takes_the_expressions_that_models_write(void **state)
{
	put_file(*state, "f.py", "def load(x):\nport = 8080\nÉCOLE");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *caseless =
		call_tool(client, "grep", "{s:s, s:b}", "pattern", "école", "ignore_case", 1);

	assert_string_equal(grep(client, "save|load")->text, "f.py:1:def load(x):\n");
	assert_succeeds(grep(client, "def\\s+\\w+\\("), "f.py:1:");
	assert_succeeds(grep(client, "\\bport = \\d{4}$"), "f.py:2:");
	assert_succeeds(grep(client, "(?i)(?<=DEF )LOAD"), "f.py:1:");
	assert_succeeds(grep(client, "^\\w{5}$"), "f.py:3:");
	assert_string_equal(caseless->text, "f.py:3:ÉCOLE\n");
}

static void finding_nothing_is_no_error_and_names_likely_reasons(void **state)
{
	put_file(*state, "f", "one\ntwo\n");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(grep(client, "one\\s+two"), "No matches in 1 file.");
	assert_succeeds(grep(client, "one\\ntwo"), "cannot span lines");
	assert_succeeds(grep(client, "one\\|two"), "Alternatives are written a|b");
	assert_succeeds(grep_with(client, "one", "include", "*.c"), "No matches in 0 files.");
}

static void a_bad_pattern_is_an_error_that_says_where(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(grep(client, "load("), "at offset 5: missing closing parenthesis");
}

static void runaway_backtracking_is_stopped(void **state)
{
	put_file(*state, "f", format("fine\n%s!\n", repeated('a', 100)));

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(grep(client, "^(a+)+$"), "f:2: the pattern backtracks too much");
	put_file(*state, "g", "aaa\n");
	assert_fails(grep(client, "^(a+)+$"), "[Gave up on 1 file. Apart from that:]\ng:1:aaa\n");
	host_shell(*state, "for i in {1..8}; do cp f f$i; done");
	assert_lacks(grep(client, "^(a+)+$")->text, "Apart from that");
}

static void include_chooses_files_by_name_or_by_path(void **state)
{
	host_shell(*state, "mkdir -p src/ui; echo x | tee a.ts src/b.ts src/ui/c.tsx src/ui/d.css");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(grep_with(client, "x", "include", "*.ts")->text,
	                    "a.ts:1:x\nsrc/b.ts:1:x\n");
	assert_string_equal(grep_with(client, "x", "include", "src/*.ts")->text, "src/b.ts:1:x\n");
	assert_string_equal(grep_with(client, "x", "include", "!*.ts{,x}")->text,
	                    "src/ui/d.css:1:x\n");
	assert_string_equal(grep_with(client, "x", "include", "a.*,*.css")->text,
	                    "a.ts:1:x\nsrc/ui/d.css:1:x\n");
	for (const char *const *glob = WORDS("*.css", "ui/*.css", "src/ui/*.css"); *glob; glob++)
		assert_succeeds(call_tool(client, "grep", "{s:s, s:s, s:s}", "pattern", "x", "path",
		                          "src", "include", *glob),
		                "src/ui/d.css:1:x");
}

static void context_is_shown_once_and_gaps_are_marked(void **state)
{
	host_shell(*state, "seq 9 >f");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(grep_around(client, "[139]", 1)->text,
	                    "f:1:1\nf-2-2\nf:3:3\nf-4-4\n--\nf-8-8\nf:9:9\n");
}

static void numbers_and_context_hold_throughout_a_big_file(void **state)
{
	/* Lines of 1 KiB put a match on each side of every read, whatever its size. */
	host_shell(*state, "seq -f '%-1023g' 1000 >f; seq 500000 >g");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(grep_around(client, "^128 ", 2), "\nf-130-130 ");
	assert_succeeds(grep_around(client, "^129 ", 2), "f-127-127 ");
	assert_string_equal(grep_around(client, "^499999$", 1)->text,
	                    "g-499998-499998\ng:499999:499999\ng-500000-500000\n");
}

static void a_long_line_is_clipped_around_the_match(void **state)
{
	put_file(*state, "f", format("%sneedle%s\n", repeated('a', 1000000), repeated('z', 1000)));

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(grep(client, "needle")->text,
	                    format("f:1:[... 999850 bytes]%sneedle%s[... 656 bytes]\n",
	                           repeated('a', 150), repeated('z', 344)));
}

static void a_line_too_long_to_hold_is_searched_in_pieces(void **state)
{
	put_file(*state, "f", format("needle\n%sneedle\nneedle\n", repeated('a', 20 << 20)));

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = grep_around(client, "needle", 1);

	assert_succeeds(result, "aaaneedle\nf:3:needle\n");
	assert_succeeds(result, "in pieces");
}

static void line_ends_and_encodings_do_not_hide_a_match(void **state)
{
	put_file(*state, "dos", "\xef\xbb\xbfone\r\ntwo\r\n");
	put_file(*state, "latin", "Gr\xf6\xdf in width\n");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(grep(client, "^(one|two)$")->text, "dos:1:one\ndos:2:two\n");
	assert_succeeds(grep(client, "two\\r$"), "dos:2:");
	assert_string_equal(grep(client, "width$")->text, "latin:1:Gr\ufffd\ufffd in width\n");
}

static void a_binary_file_is_searched_only_by_name(void **state)
{
	put_bytes(*state, "blob", "\0width", 6);

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(grep(client, "width"), "Skipped 1 binary file.");
	assert_string_equal(grep_with(client, "width", "path", "blob")->text,
	                    "blob:1:\ufffdwidth\n");
}

static void a_fifo_or_an_unreadable_file_does_not_stop_the_search(void **state)
{
	host_shell(*state,
	           "mkfifo pipe; mkdir shut; echo x | tee open locked; chmod 0 locked shut");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(
		grep(client, "x")->text,
		"open:1:x\n[Could not read 2 paths. The first is locked: Permission denied.]\n");
	assert_fails(grep_with(client, "x", "path", "pipe"), "neither a regular file nor a folder");
	assert_fails(grep_with(client, "x", "path", "locked"), "Permission denied");
}

static void ignored_files_are_searched_only_by_name(void **state)
{
	host_shell(*state,
	           "mkdir .git .ci out; echo out >.gitignore; echo x | tee {.git,.ci,out}/f");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(grep(client, "x")->text, ".ci/f:1:x\n");
	assert_string_equal(grep_with(client, "x", "path", "out")->text, "out/f:1:x\n");
	assert_string_equal(grep_with(client, "x", "include", "out/**")->text, "out/f:1:x\n");
	assert_succeeds(grep(client, "y"), "Skipped 1 path that git ignores");
}

static void grep_refuses_to_leave_the_workspace(void **state)
{
	put_file(*state, "../outside/note", "private\n");
	host_shell(*state, "ln -s ../outside folder; ln -s ../outside/note file");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(grep(client, "private"), "No matches in 0 files");
	assert_succeeds(grep_with(client, "private", "include", "../outside/*"), "No matches");
	assert_fails(grep_with(client, "private", "path", "file"), "Path escapes workspace: file");
}

static void grep_searches_the_saved_output_of_a_command(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *text = bash(client, "seq 100000")->text;

	assert_contains(text, "/");

	g_autofree char *path = g_strndup(strchr(text, '/'), strcspn(strchr(text, '/'), " ,;]\n"));

	assert_string_equal(grep_with(client, "^54321$", "path", path)->text,
	                    format("%s:54321:54321\n", path));
}

static void many_matches_are_cut_in_the_same_place_every_time(void **state)
{
	host_shell(*state, "mkdir {a..j}; seq 200 | tee {a..j}/{0..9}");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *first = grep(client, ".");

	assert_true(g_str_has_prefix(first->text, "a/0:1:1\na/0:2:2\n"));
	assert_succeeds(first, "[Cut short in file 16 of 100. In all, 20000 lines matched.");
	for (int i = 0; i < 5; i++)
		assert_string_equal(grep(client, ".")->text, first->text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(grep_takes_the_expressions_that_models_write),
		scratch_test(finding_nothing_is_no_error_and_names_likely_reasons),
		scratch_test(a_bad_pattern_is_an_error_that_says_where),
		scratch_test(runaway_backtracking_is_stopped),
		scratch_test(include_chooses_files_by_name_or_by_path),
		scratch_test(context_is_shown_once_and_gaps_are_marked),
		scratch_test(numbers_and_context_hold_throughout_a_big_file),
		scratch_test(a_long_line_is_clipped_around_the_match),
		scratch_test(a_line_too_long_to_hold_is_searched_in_pieces),
		scratch_test(line_ends_and_encodings_do_not_hide_a_match),
		scratch_test(a_binary_file_is_searched_only_by_name),
		scratch_test(a_fifo_or_an_unreadable_file_does_not_stop_the_search),
		scratch_test(ignored_files_are_searched_only_by_name),
		scratch_test(grep_refuses_to_leave_the_workspace),
		scratch_test(grep_searches_the_saved_output_of_a_command),
		scratch_test(many_matches_are_cut_in_the_same_place_every_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
