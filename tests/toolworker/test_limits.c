/* Past a limit the refusal says so, within a cap on memory, and the next call is served. */
#include "tests/support/mcp_client.h"

static Client *start_capped(Scratch *scratch)
{
	int socket = -1;

	/* ASan needs terabytes of address space. */
	start_program(scratch,
	              WORDS("bash", "-c", "ulimit -d $1; exec \"$0\" --stdio --workspace .",
	                    PROGRAM("toolworker"), IS_RELEASE ? "400000" : "unlimited"),
	              &socket);
	return client_open(socket, NULL);
}

static void assert_refused(Client *client, const Result *result, const char *why)
{
	assert_fails(result, why);
	assert_succeeds(bash(client, "echo next"), "next");
}

static void an_argument_that_is_too_long_is_refused(void **state)
{
	static const struct {
		const char *tool, *argument;
		size_t length;
		const char *why;
	} rows[] = {
		{ "bash", "command", (4 << 20) + 1, "the command is over 4 MiB" },
		{ "bash", "command", 40 << 20, "it is over 16 MiB" },
		{ "read_file", "path", 4096, "a path must have 1 to 4095 bytes" },
		{ "glob", "pattern", 4097, "a glob may have at most 4096 bytes" },
		{ "task_create", "subject", 4 << 20, "the task list would be over 4 MiB" },
	};
	g_autoptr(Client) client = start_capped(*state);

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autofree char *text = g_strnfill(rows[i].length, 'x');

		assert_refused(client,
		               call_tool(client, rows[i].tool, "{s:s}", rows[i].argument, text),
		               rows[i].why);
	}
}

static void arguments_that_nest_too_deeply_are_refused(void **state)
{
	g_autoptr(Client) client = start_capped(*state);
	json_t *nested = json_array();

	for (int depth = 0; depth < 2048; depth++)
		nested = json_pack("[o]", nested);
	assert_refused(client, call_tool(client, "glob", "{s:o}", "pattern", nested), "depth");
}

/* Depth must not turn into a record that the log's readers cannot parse, or pass on. */
static void the_deepest_arguments_can_be_read_back_from_the_log(void **state)
{
	g_autoptr(Client) client = start_capped(*state);
	g_autoptr(GError) error = NULL;
	json_t *nested = json_array();

	for (int depth = 1; depth < 2048 - 3; depth++)
		nested = json_pack("[o]", nested);
	assert_refused(client, call_tool(client, "glob", "{s:o}", "pattern", nested),
	               "wrong arguments");

	json_auto_t *page = rpc_call(client->rpc, "agentd/audit", NULL, &error);

	assert_no_error(error);
	assert_int_equal(json_array_size(json_object_get(page, "records")), 4);
}

static Result *replace_all(Client *client, const char *path, const char *new_text)
{
	return call_tool(client, "edit_file", "{s:s, s:s, s:s, s:b}", "path", path, "old_text", "x",
	                 "new_text", new_text, "replace_all", true);
}

static void an_edit_that_is_too_large_is_refused(void **state)
{
	host_shell(*state, "truncate -s 5G huge; head -c 1000001 /dev/zero | tr '\\0' x >many; "
	                   "head -c 9999 many >some");

	g_autoptr(Client) client = start_capped(*state);

	assert_refused(client, replace_all(client, "huge", "y"), "is over 64 MiB");
	assert_refused(client, replace_all(client, "many", "y"), "occurs over 1000000 times");
	assert_refused(client,
	               replace_all(client, "some", until_teardown(g_strnfill(1 << 20, 'y'))),
	               "the result would be over 128 MiB");
}

static void one_job_too_many_is_refused(void **state)
{
	g_autoptr(Client) client = start_capped(*state);

	for (int job = 1; job <= 65; job++) {
		const Result *result = call_tool(client, "bash", "{s:s, s:b}", "command",
		                                 "exec sleep 999", "background", true);

		if (job <= 64)
			assert_succeeds(result, format("job %d", job));
		else
			assert_refused(client, result, "64 background jobs are running already");
	}
}

static void an_images_size_is_read_in_every_format(void **state)
{
	/* Just the heads, of images that are 8,001 pixels wide and 2 high. */
	static const char *const heads[] = {
		"\\x89PNG\\r\\n\\x1a\\n....IHDR\\x00\\x00\\x1f\\x41\\x00\\x00\\x00\\x02",
		"GIF87a\\x41\\x1f\\x02\\x00",
		"\\xff\\xd8\\xff\\xc4\\x00\\x04..\\xff\\xff\\xc2...\\x00\\x02\\x1f\\x41",
		"RIFF....WEBPVP8X........\\x40\\x1f\\x00\\x01\\x00\\x00",
		"RIFF....WEBPVP8L..../\\x40\\x5f\\x00\\x00",
		"RIFF....WEBPVP8 ..........\\x41\\x1f\\x02\\x00",
	};
	g_autoptr(Client) client = start_capped(*state);

	for (size_t i = 0; i < G_N_ELEMENTS(heads); i++) {
		host_shell(*state, format("printf '%s' >wide", heads[i]));
		assert_refused(client, call_tool(client, "read_file", "{s:s}", "path", "wide"),
		               "wide is 8001x2; make a copy");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_argument_that_is_too_long_is_refused),
		scratch_test(arguments_that_nest_too_deeply_are_refused),
		scratch_test(the_deepest_arguments_can_be_read_back_from_the_log),
		scratch_test(an_edit_that_is_too_large_is_refused),
		scratch_test(one_job_too_many_is_refused),
		scratch_test(an_images_size_is_read_in_every_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
