#include "tests/support/mcp_client.h"
#include "toolworker/shared/walk/wildcard.h"

#define glob(client, pattern) call_tool(client, "glob", "{s:s}", "pattern", pattern)
#define glob_in(client, path, pattern) \
	call_tool(client, "glob", "{s:s, s:s}", "path", path, "pattern", pattern)

static Client *start_with(Scratch *scratch, const char *const *files)
{
	for (; *files; files++)
		put_file(scratch, *files, "");
	return client_start(scratch, NULL);
}

static void a_star_stays_in_one_folder_and_two_cross_any_number(void **state)
{
	g_autoptr(Client) client =
		start_with(*state, WORDS("a.c", ".b.c", "src/c.c", "src/ui/d.c"));

	assert_string_equal(glob(client, "*.c")->text, ".b.c\na.c\n");
	assert_string_equal(glob(client, "*/*.c")->text, "src/c.c\n");
	assert_string_equal(glob(client, "**/*.c")->text, ".b.c\na.c\nsrc/c.c\nsrc/ui/d.c\n");
	assert_string_equal(glob(client, "src/**")->text, "src/c.c\nsrc/ui/\nsrc/ui/d.c\n");
	assert_succeeds(glob(client, "d.c"), "No paths match. Only **/");
}

static void a_final_slash_asks_for_folders(void **state)
{
	g_autoptr(Client) client = start_with(*state, WORDS("a", "src/ui/b"));

	assert_string_equal(glob(client, "**/")->text, "src/\nsrc/ui/\n");
	assert_string_equal(glob(client, "src/ui/")->text, "src/ui/\n");
}

static void braces_and_classes_give_alternatives(void **state)
{
	g_autoptr(Client) client = start_with(*state, WORDS("a.ts", "b.tsx", "é.css", "lib/1.js"));

	assert_string_equal(glob(client, "*.ts{,x}")->text, "a.ts\nb.tsx\n");
	assert_string_equal(glob(client, "{lib/*,{a,*}.ts}")->text, "a.ts\nlib/1.js\n");
	assert_string_equal(glob(client, "*.{css}")->text, "é.css\n");
	assert_string_equal(glob(client, "[!a].*")->text, "b.tsx\né.css\n");
	assert_string_equal(glob(client, "**/[[:digit:]à-ü].?s*")->text, "lib/1.js\né.css\n");
}

static void names_that_look_like_patterns_match_themselves(void **state)
{
	g_autoptr(Client) client = start_with(*state, WORDS("app/[id]/a", "{{name}}/b", "[x", "*"));

	assert_string_equal(glob(client, "app/[id]/*")->text, "app/[id]/a\n");
	assert_string_equal(glob(client, "app/\\[id\\]/*")->text, "app/[id]/a\n");
	assert_string_equal(glob_in(client, "app/[id]", "*")->text, "app/[id]/a\n");
	assert_string_equal(glob(client, "{{name}}/*")->text, "{{name}}/b\n");
	assert_string_equal(glob(client, "[x")->text, "[x\n");
	assert_string_equal(glob(client, "\\*")->text, "*\n");
}

static void ignored_paths_are_reached_only_by_name(void **state)
{
	put_file(*state, ".gitignore", "dist/\n*.log\n");
	put_file(*state, "venv/.gitignore", "*\n");

	g_autoptr(Client) client =
		start_with(*state, WORDS("a.js", "x.log", "ui/dist/b.js", "ui/dist/c.log",
	                                 "venv/lib/d.js", ".git/e.js"));

	assert_string_equal(glob(client, "**/*.js")->text, "a.js\n");
	assert_string_equal(glob(client, "*/dist/*")->text, "ui/dist/b.js\nui/dist/c.log\n");
	assert_string_equal(glob_in(client, "ui/dist", "*.js")->text, "ui/dist/b.js\n");
	assert_string_equal(glob(client, "venv/**/*.js")->text, "venv/lib/d.js\n");
	assert_string_equal(glob(client, "**/x.log")->text, "x.log\n");
	assert_string_equal(glob(client, ".git/*.js")->text, ".git/e.js\n");
	assert_succeeds(glob(client, "*.log"), "Skipped 1 path that git ignores");
}

static void a_pattern_may_begin_as_any_path_inside_the_workspace(void **state)
{
	host_shell(*state, "ln -s src link");

	g_autoptr(Client) client = start_with(*state, WORDS("src/a", "lib/b"));

	assert_string_equal(glob(client, scratch_path(*state, "src/*"))->text, "src/a\n");
	assert_string_equal(glob(client, "./src/*")->text, "src/a\n");
	assert_string_equal(glob(client, "link/*")->text, "src/a\n");
	assert_string_equal(glob_in(client, "lib", "../src/*")->text, "src/a\n");
	assert_succeeds(glob(client, "missing/*"), "No paths match");
	assert_fails(glob_in(client, "missing", "*"), "cannot open missing: No such file");
	assert_fails(glob_in(client, "src/a", "*"), "Not a directory");
}

static void glob_refuses_to_leave_the_workspace(void **state)
{
	host_shell(*state, "ln -s ../outside link");

	g_autoptr(Client) client = start_with(*state, WORDS("../outside/note"));

	assert_fails(glob(client, "../outside/*"), "Path escapes workspace: ../outside");
	assert_fails(glob(client, "link/*"), "Path escapes workspace: link");
	assert_fails(glob(client, "/*"), "Path escapes workspace: /");
	assert_fails(glob_in(client, "..", "*"), "Path escapes workspace: ..");
	assert_succeeds(glob(client, "{..,link}/**"), "No paths match");
	assert_string_equal(glob(client, "**")->text, "link\n");
}

static void a_strange_name_stays_on_one_line(void **state)
{
	g_autoptr(Client) client = start_with(*state, WORDS("a\nb\xff"));

	assert_string_equal(glob(client, "*")->text, "a\\nb\\xff\n");
}

static void a_long_list_keeps_its_first_paths_and_counts_the_rest(void **state)
{
	host_shell(*state, "mkdir {a..e}; touch {a..e}/a-name-of-some-length-{1000..1499}.txt");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_string_equal(
		glob(client, "*/*")->text,
		format("%s[These are the first 992 of 2500 paths. Narrow the pattern or the "
	               "path to see the rest.]\n",
	               host_shell(*state, "ls */* | sed -n 1,992p")));
}

static bool path_matches(const char *path, const char *pattern)
{
	g_autoptr(Wildcard) wildcard = wildcard_new(pattern, DIALECT_GLOB);

	return wildcard_fits(wildcard, path);
}

static void no_pattern_takes_exponential_time(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *name = until_teardown(g_strnfill(200, 'a'));

	assert_fails(glob(client, "{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}"),
	             "more than 1024 alternatives");
	assert_false(path_matches(name, "*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b"));
	assert_false(path_matches(host_shell(*state, "printf 'a/%.0s' {1..200}"),
	                          host_shell(*state, "printf '**/a/%.0s' {1..30}; printf b")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_star_stays_in_one_folder_and_two_cross_any_number),
		scratch_test(a_final_slash_asks_for_folders),
		scratch_test(braces_and_classes_give_alternatives),
		scratch_test(names_that_look_like_patterns_match_themselves),
		scratch_test(ignored_paths_are_reached_only_by_name),
		scratch_test(a_pattern_may_begin_as_any_path_inside_the_workspace),
		scratch_test(glob_refuses_to_leave_the_workspace),
		scratch_test(a_strange_name_stays_on_one_line),
		scratch_test(a_long_list_keeps_its_first_paths_and_counts_the_rest),
		scratch_test(no_pattern_takes_exponential_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
