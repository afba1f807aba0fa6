/* Users' own tools, with the examples taken from docs/extending.md. */
#include <sys/stat.h>

#include "tests/support/mcp_client.h"

#ifdef __SANITIZE_ADDRESS__
#define CC "cc -fsanitize=address,undefined"
#else
#define CC "cc"
#endif

static const char *example(Scratch *scratch, const char *name)
{
	const char *title = strstr(file_text(scratch, SOURCE_DIR "/docs/extending.md"),
	                           format("\n`%s`:\n", name));

	assert_non_null(title);

	const char *start = strchr(strstr(title, "```"), '\n') + 1;

	return format("%.*s", (int)(strstr(start, "```") - start), start);
}

static void put_tool(Scratch *scratch, const char *name, const char *text)
{
	put_file(scratch, format("../tools/%s", name), text);
	chmod(scratch_path(scratch, format("../tools/%s", name)), 0755);
}

static Client *start(Scratch *scratch)
{
	return client_start(scratch, WORDS("-o", "tools.dir=../tools", "-o", "tools.timeout=2"));
}

static void a_script_with_a_header_is_a_tool(void **state)
{
	put_tool(*state, "top_words.sh", example(*state, "top_words.sh"));
	put_file(*state, "../tools/README", "Not executable, so not a tool.");
	put_file(*state, "a $(b)", "to be or not to be, to wit");

	g_autoptr(Client) client = start(*state);

	assert_string_equal(
		call_tool(client, "top_words", "{s:s, s:s}", "path", "a $(b)", "count", "1")->text,
		"      3 to\n");
	assert_succeeds(call_tool(client, "top_words", "{s:s}", "path", "a $(b)"),
	                "2 be\n      1 ");
	assert_fails(call_tool(client, "top_words", "{}"), "wrong arguments: 'path' is required");
	assert_contains(host_shell(*state, "cat ~/.local/state/agentd/audit/*"),
	                "\"tool\":\"top_words\",\"subject\":\"a $(b)\",\"outcome\":\"ok\"");
}

static void a_schema_beside_it_declares_its_arguments(void **state)
{
	need_program("python3");
	put_tool(*state, "total.py", example(*state, "total.py"));
	put_file(*state, "../tools/total.json",
	         format("\xef\xbb\xbf%s", example(*state, "total.json")));

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "tools.dir=../tools"));

	assert_succeeds(call_tool(client, "total", "{s:[i, f]}", "numbers", 1, 0.5), "1.5");

	Result *empty = call_tool(client, "total", "{s:[]}", "numbers");

	assert_fails(empty, "at least 1 item");
	assert_lacks(empty->text, "1 items");
}

static void a_script_is_jailed_and_timed(void **state)
{
	put_file(*state, "../home/notes", "private");
	put_tool(*state, "pry",
	         "#!/bin/sh\n// Pries.\n// @arg wait boolean optional: Hang.\n"
	         "cat ../home/notes; echo >\"$0\"; [ -z \"$ARG_WAIT\" ] || sleep 99; exit 4");

	g_autoptr(Client) client = start(*state);
	Result *result = call_tool(client, "pry", "{}");

	assert_fails(result, "exit status 4");
	assert_lacks(result->text, "private");
	assert_contains(file_text(*state, "../tools/pry"), "Pries");
	assert_fails(call_tool(client, "pry", "{s:b}", "wait", true), "TimeoutError");
}

static void a_bad_header_is_an_error_with_its_file_and_line(void **state)
{
	static const char *const rows[][2] = {
		{ "echo", "/t:1: a script must begin with #!" },
		{ "\xef\xbb\xbf#!/bin/sh\n# Does.\n",
		  "/t:1: a script must begin with #!; save it without" },
		{ "#!/bin/sh\r\n# Does.\r\n", "/t:1: the kernel cannot run a script with CRLF" },
		{ "#!/bin/sh\necho\n", "/t:2: a comment here must say what the tool does" },
		{ "#!/bin/sh\n# Does.\n# @arg a text: A.\n", "/t:3: the type 'text'" },
		{ "#!/bin/sh\n\n# Does.\n# @arg a string\n", "/t:4: after the type comes" },
		{ "#!/bin/sh\n# Does.\n# @arg a string = bare: A.\n",
		  "/t:3: a default is written as JSON" },
		{ "#!/bin/sh\n# Does.\n# @arg a integer = true: A.\n",
		  "/t:3: 'default' must be of type" },
		{ "#!/bin/sh\n# @arg a string: A.\n# @arg a string: A.\n",
		  "/t:3: the argument a is declared" },
		{ "#!/bin/sh\n# Does.\n# @param a\n", "/t:3: '@param a' is neither" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		put_tool(*state, "t", rows[i][0]);

		struct run run = run_program(*state, WORDS(PROGRAM("toolworker"), "--check", "-o",
		                                           "tools.dir=../tools"));

		assert_int_equal(run.status, EXIT_USAGE);
		assert_contains(run.err, rows[i][1]);
	}
}

static void a_missing_folder_of_tools_is_named_by_its_key(void **state)
{
	struct run run = run_program(
		*state, WORDS(PROGRAM("toolworker"), "--check", "-o", "tools.dir=../absent"));

	assert_int_equal(run.status, EXIT_USAGE);
	assert_contains(run.err, "tools.dir: ");
}

static void tools_are_never_read_from_the_workspace(void **state)
{
	put_file(*state, "tools/README", "");
	assert_contains(run_program(*state, WORDS(PROGRAM("toolworker"), "--check", "--workspace",
	                                          ".", "-o", "tools.dir=tools"))
	                        .err,
	                "tools can write there");
}

static void a_program_built_against_the_installed_library_is_a_toolworker(void **state)
{
	Scratch *scratch = *state;

	for (const char *const *name = WORDS("main.c", "file_size.c", "build.sh"); *name; name++)
		put_file(scratch, *name, example(scratch, *name));
	assert_int_equal(
		strtol(host_shell(
			       scratch,
			       "DESTDIR=$PWD/../staged cmake -P '" BUILD_DIR
			       "/toolworker/cmake_install.cmake' >&2\n"
			       "export PKG_CONFIG_PATH=$(dirname $(find $PWD/../staged -name '*.pc'))\n"
			       "PATH='" BUILD_DIR "/bin':$PATH; cc() { command " CC
			       " \"$@\"; }; . ./build.sh"),
	               NULL, 10),
		strlen(example(scratch, "main.c")));
}

static void a_built_in_tool_is_one_file_and_one_table_entry(void **state)
{
	put_file(*state, "file_size.c", example(*state, "file_size.c"));
	put_file(*state, "four", "1234");
	host_shell(*state, "sed 's/X(bash)/& X(file_size)/' '" SOURCE_DIR
	                   "/toolworker/jailed/tools/builtin.c' >builtin.c\n" CC " -I'" SOURCE_DIR
	                   "' -o ../worker *.c '" SOURCE_DIR "/toolworker/main.c' "
	                   "'" BUILD_DIR
	                   "'/{toolworker/libtoolworker_parts,policy/libpolicy,common/libcommon}.a "
	                   "$(pkg-config --cflags --libs '" BUILD_DIR
	                   "/toolworker/toolworker.pc' | sed s/-ltoolworker//)");
	assert_contains(
		host_shell(*state,
	                   "'" PROGRAM("agentctl") "' -o tools.program=../worker call file_size "
	                                           "path=four unit=2"),
		"2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_script_with_a_header_is_a_tool),
		scratch_test(a_schema_beside_it_declares_its_arguments),
		scratch_test(a_script_is_jailed_and_timed),
		scratch_test(a_bad_header_is_an_error_with_its_file_and_line),
		scratch_test(a_missing_folder_of_tools_is_named_by_its_key),
		scratch_test(tools_are_never_read_from_the_workspace),
		scratch_test(a_program_built_against_the_installed_library_is_a_toolworker),
		scratch_test(a_built_in_tool_is_one_file_and_one_table_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
