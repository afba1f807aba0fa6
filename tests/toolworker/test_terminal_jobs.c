/* bash with `terminal`, and job_input. */
#include "common/meta.h"
#include "tests/support/mcp_client.h"

#define start(client, command) \
	call_tool(client, "bash", "{s:s, s:b}", "command", command, "terminal", true)
#define type(client, text) \
	call_tool(client, "job_input", "{s:i, s:s, s:i}", "id", 1, "text", text, "wait", 60)

static Client *open_client(Scratch *scratch)
{
	need_namespaces();
	return client_start(scratch, NULL);
}

static void a_question_is_shown_as_plain_text_and_answered(void **state)
{
	g_autoptr(Client) client = open_client(*state);

	assert_string_equal(
		start(client,
	              "printf '\\e[1mone\\e[m\\ntwo\\nSure? '; read a </dev/tty; echo $a > answer; exit 3")
			->text,
		"Job 1 is running.\none\ntwo\nSure? ");
	assert_succeeds(type(client, "ye"), "has had no Enter");

	Result *last = type(client, "s\n");

	assert_succeeds(last, "Job 1 has ended: exit status 3.");
	assert_succeeds(last, "A answer");
	assert_string_equal(file_text(*state, "answer"), "yes\n");
	assert_fails(type(client, "more\n"), "that job has ended");
}

static void no_signal_is_ignored_in_a_runner_that_has_run_a_command(void **state)
{
	g_autoptr(Client) client = open_client(*state);

	assert_succeeds(bash(client, "true"), "");
	assert_succeeds(start(client, "echo \"ignored: [$(trap -p)]\""), "ignored: []");
}

static void ctrl_c_and_ctrl_d_work_in_a_repl(void **state)
{
	need_program("python3");

	g_autoptr(Client) client = open_client(*state);

	assert_succeeds(start(client, "python3 -q"), "running");
	assert_succeeds(type(client, "print(6 * 7, 'it\\'s')\n"), "42 it's\n>>> ");
	assert_succeeds(type(client, "import os; os.write(1, b'busy') and os.read(0, 1)\n"),
	                "\nbusy");
	assert_succeeds(type(client, "\003"), "KeyboardInterrupt");
	assert_succeeds(type(client, "1 + 1\n"), "2");
	assert_succeeds(type(client, "\004"), "has ended: exit status 0");
}

static void what_is_typed_to_a_shell_is_judged(void **state)
{
	g_autoptr(Client) client = open_client(*state);

	assert_succeeds(start(client, "bash --norc"), "running");
	assert_fails(type(client, "touch ran; sudo true\n"),
	             "Dangerous command blocked: privilege");
	assert_succeeds(type(client, "su"), "su");
	assert_fails(type(client, "do true\n"), "Dangerous command blocked: privilege");
	assert_succeeds(type(client, "\025mkdir -p a/b; D=a\n"), "A a/b");
	assert_succeeds(type(client, "rm -rf $D/*\n"), "D a/b");
	assert_fails(type(client, "echo 'open\n"), "unreadable");
	/* The shell would get what this program does not read. */
	assert_succeeds(type(client, "sh -c 'printf name:; read a; echo \"<$a>\"'\n"), "\nname:");
	assert_fails(type(client, "x\nsudo true\n"), "Dangerous command blocked: privilege");
	assert_succeeds(type(client, "it's\n"), "<it's>");
	assert_false(file_exists(*state, "ran"));
	assert_succeeds(call_tool(client, "job_stop", "{s:i}", "id", 1), "has ended");
}

static void what_is_typed_to_another_program_is_not(void **state)
{
	g_autoptr(Client) client = open_client(*state);

	assert_succeeds(start(client, "read -p word: a; echo \"<$a>\""), "word:");
	assert_succeeds(type(client, "sudo true\n"), "<sudo true>");
}

static void input_that_cannot_be_given_is_refused(void **state)
{
	g_autoptr(Client) client = open_client(*state);
	g_autofree char *long_line = g_strnfill(4001, 'x');

	assert_fails(type(client, "x"), "there is no job 1");
	assert_succeeds(start(client, "read -p go: a; touch ran"), "go:");
	assert_fails(type(client, long_line), "up to 4000 bytes");

	json_auto_t *planning =
		rpc_call(client->rpc, "tools/call",
	                 json_pack("{s:s, s:{s:i, s:s}, s:{s:b}}", "name", "job_input", "arguments",
	                           "id", 1, "text", "\n", "_meta", META_READ_ONLY, true),
	                 NULL);

	assert_contains(
		json_get_text(json_array_get(json_object_get(planning, "content"), 0), "text"),
		"read-only for now");
	assert_succeeds(
		call_tool(client, "bash", "{s:s, s:b}", "command", "sleep 99", "background", true),
		"job 2");
	assert_fails(call_tool(client, "job_input", "{s:i, s:s}", "id", 2, "text", "x"),
	             "has no terminal");
	assert_false(file_exists(*state, "ran"));
}

static void the_weaker_jail_says_that_it_has_no_terminals(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.isolation=landlock"));

	assert_fails(start(client, "true"), "the jail has no terminals");
	assert_succeeds(bash(client, "echo still"), "still");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_question_is_shown_as_plain_text_and_answered),
		scratch_test(no_signal_is_ignored_in_a_runner_that_has_run_a_command),
		scratch_test(ctrl_c_and_ctrl_d_work_in_a_repl),
		scratch_test(what_is_typed_to_a_shell_is_judged),
		scratch_test(what_is_typed_to_another_program_is_not),
		scratch_test(input_that_cannot_be_given_is_refused),
		scratch_test(the_weaker_jail_says_that_it_has_no_terminals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
