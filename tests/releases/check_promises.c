/* What worked with a release works with this build. $RELEASE is that release's source, built. */
#include "tests/support/agentctl.h"

static const char *of_release(const char *path)
{
	return format("%s/%s", g_getenv("RELEASE"), path);
}

#define RELEASED(name) of_release("build/bin/" name)
#define released(scratch, ...) \
	assert_exits(run_program(scratch, WORDS(RELEASED("agentctl"), __VA_ARGS__)), 0).out
#define current(scratch, ...) assert_exits(agentctl(scratch, __VA_ARGS__), 0).out

/* The first group of each match, of which there must be some. */
static GPtrArray *find_all(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);

	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL))
		g_ptr_array_add(found, g_match_info_fetch(match, 1));
	assert_int_not_equal(found->len, 0);
	return found;
}

/* A later release may add members to an object, and items to the end of an array. */
static bool extends(json_t *later, json_t *earlier)
{
	bool holds =
		json_is_object(earlier) || json_is_array(earlier) || json_equal(later, earlier);
	const char *key;
	json_t *value;
	size_t i;

	json_object_foreach (earlier, key, value)
		holds &= extends(json_object_get(later, key), value);
	json_array_foreach (earlier, i, value)
		holds &= extends(json_array_get(later, i), value);
	return holds;
}

static void assert_extends(const char *later, const char *earlier)
{
	json_auto_t *new = json_lines(later), *old = json_lines(earlier);

	assert_int_not_equal(json_array_size(old), 0);
	if (!extends(new, old))
		fail_msg("the release printed:\n%s\nand this build:\n%s", earlier, later);
}

static void script_some_work(Scratch *scratch)
{
	put_file(scratch, "kept", "mine\n");
	script_model(scratch, CALLS("task_create", "'subject':'Tidy up'"),
	             RUNS("rm kept; echo new >made"), SAYS("Tidied."));
}

static void what_the_release_stored_opens_whole(void **state)
{
	Scratch *scratch = *state;

	script_some_work(scratch);
	assert_contains(released(scratch, "ask", "Tidy this folder"), "Tidied.");

	const char *log = released(scratch, "audit", "--json");
	const char *conversations = released(scratch, "sessions", "--json");
	const char *diff = released(scratch, "diff");

	assert_extends(current(scratch, "audit", "--json"), log);
	assert_extends(current(scratch, "sessions", "--json"), conversations);
	assert_string_equal(current(scratch, "diff"), diff);
	assert_contains(current(scratch, "call", "task_list"), "Tidy up");
	assert_exits(agentctl(scratch, "undo"), 0);
	assert_string_equal(host_shell(scratch, "ls; cat kept"), "kept\nmine\n");
	assert_exits(agentctl(scratch, "redo"), 0);
	assert_string_equal(host_shell(scratch, "ls; cat made"), "made\nnew\n");
	assert_contains(current(scratch, "ask", "--continue", "And again"), "Tidied.");
	assert_lacks(current(scratch, "sessions"), "And again");
	assert_contains(current(scratch, "audit", "--verify"), "intact");
}

static void the_releases_client_drives_these_daemons(void **state)
{
	Scratch *scratch = *state;

	script_some_work(scratch);
	start_program(scratch,
	              WORDS(PROGRAM("toolworker"), "--listen", "../w.sock", "--workspace", "."),
	              NULL);
	assert_eventually(file_exists(scratch, "../w.sock"));
	start_program(scratch,
	              WORDS(PROGRAM("agentd"), "--listen", "../a.sock", "--worker", "../w.sock"),
	              NULL);
	assert_eventually(file_exists(scratch, "../a.sock"));

	static const char *const rows[][5] = {
		{ "Tidied.", "a", "ask", "Tidy this folder" },
		{ "Tidy this folder", "a", "sessions" },
		{ "read_file", "w", "tools" },
		{ "new", "w", "call", "read_file", "path=made" },
		{ "rm kept", "w", "changes" },
		{ "-mine", "w", "diff" },
		{ "kept", "w", "undo" },
		{ "made", "w", "redo" },
		{ "task_create", "w", "audit" },
		{ "intact", "w", "audit", "--verify" },
		{ "allow", "w", "policy", "check", "ls" },
		{ "seccomp", "w", "doctor" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_contains(released(scratch, "--socket", format("../%s.sock", rows[i][1]),
		                         rows[i][2], rows[i][3], rows[i][4]),
		                rows[i][0]);
}

static void assert_keeps_flags(Scratch *scratch, const char *program, const char *command)
{
	const char *old = of_release(format("build/bin/%s", program));
	const char *new = format(PROGRAM("%s"), program);
	g_autoptr(GPtrArray) flags =
		find_all("^( +(-., )?--[a-z-]+[= ])",
	                 run_program(scratch, WORDS(old, command ?: "--help", "--help")).out);
	const char *help = run_program(scratch, WORDS(new, command ?: "--help", "--help")).out;

	for (size_t i = 0; i < flags->len; i++)
		assert_contains(help, g_strchug(flags->pdata[i]));
}

static void its_commands_and_flags_are_still_there(void **state)
{
	g_autoptr(GPtrArray) commands =
		find_all("^  (?!agentctl)([a-z]+) ", released(*state, "--help"));

	for (size_t i = 0; i < commands->len; i++) {
		assert_contains(current(*state, "--help"),
		                format("\n  %s ", (char *)commands->pdata[i]));
		assert_keeps_flags(*state, "agentctl", commands->pdata[i]);
	}
	assert_keeps_flags(*state, "agentd", NULL);
	assert_keeps_flags(*state, "toolworker", NULL);
}

static void its_keys_are_accepted_with_its_defaults(void **state)
{
	g_autoptr(GPtrArray) rows =
		find_all("^\\| `([a-z]+\\.[a-z_]+` \\| (`[^`]*)?)",
	                 file_text(*state, of_release("docs/configuration.md")));

	scratch_setenv(*state, "ANTHROPIC_API_KEY", "unused");
	for (size_t i = 0; i < rows->len; i++) {
		g_auto(GStrv) cells = g_strsplit(rows->pdata[i], "`", -1);

		for (const char *const *daemon = WORDS(PROGRAM("agentd"), PROGRAM("toolworker"));
		     *daemon; daemon++)
			assert_exits(run_program(*state,
			                         WORDS(*daemon, "--check", "-o",
			                               format("%s=%s", cells[0], cells[2] ?: ""))),
			             0);
	}
}

/* Of each tool's arguments, what a program relies on. */
static json_t *signatures(const char *printed)
{
	json_auto_t *tools = json_lines(printed);
	json_t *by_name = json_object(), *tool, *argument;
	const char *name;
	size_t i;

	json_array_foreach (tools, i, tool) {
		json_t *schema = json_object_get(tool, "inputSchema");

		json_object_foreach (json_object_get(schema, "properties"), name, argument)
			json_object_del(argument, "description");
		json_object_set_new(schema, "required",
		                    json_string(until_teardown(json_dumps(
							json_object_get(schema, "required"), 0))
		                                        ?: "[]"));
		json_object_set(by_name, json_get_text(tool, "name"), schema);
	}
	assert_non_null(json_object_get(by_name, "bash"));
	return by_name;
}

static void its_tools_keep_their_arguments_and_require_no_more(void **state)
{
	json_auto_t *old = signatures(released(*state, "tools", "--json"));
	json_auto_t *new = signatures(current(*state, "tools", "--json"));

	assert_true(extends(new, old));
}

static void its_example_of_a_c_tool_builds_and_runs(void **state)
{
	Scratch *scratch = *state;

	for (const char *const *name = WORDS("main.c", "file_size.c", "build.sh"); *name; name++) {
		g_autoptr(GPtrArray) examples =
			find_all(format("(?s)^`%s`:\n\n```\\w*\n(.*?)```", *name),
		                 file_text(scratch, of_release("docs/extending.md")));

		put_file(scratch, *name, examples->pdata[0]);
	}
	assert_string_equal(
		host_shell(scratch,
	                   "DESTDIR=$PWD/../staged cmake -P '" BUILD_DIR
	                   "/toolworker/cmake_install.cmake' >&2\n"
	                   "export PKG_CONFIG_PATH=$(dirname $(find $PWD/../staged -name '*.pc'))\n"
	                   "PATH='" BUILD_DIR "/bin':$PATH; . ./build.sh"),
		format("%zu\n", strlen(file_text(scratch, "main.c"))));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(what_the_release_stored_opens_whole),
		scratch_test(the_releases_client_drives_these_daemons),
		scratch_test(its_commands_and_flags_are_still_there),
		scratch_test(its_keys_are_accepted_with_its_defaults),
		scratch_test(its_tools_keep_their_arguments_and_require_no_more),
		scratch_test(its_example_of_a_c_tool_builds_and_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
