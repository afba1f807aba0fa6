/* What tests/cases/tools.jsonl cannot say. */
#include <fcntl.h>
#include <signal.h>
#include <sys/xattr.h>

#include "common/meta.h"
#include "common/scope.h"
#include "tests/support/mcp_client.h"

static json_t *edit_of(const char *path, const char *old_text, const char *new_text)
{
	return json_pack("{s:s, s:s, s:s}", "path", path, "old_text", old_text, "new_text",
	                 new_text);
}

#define edit(client, ...) await(client, begin_call(client, "edit_file", edit_of(__VA_ARGS__)))
#define read_file(client, path) call_tool(client, "read_file", "{s:s}", "path", path)
#define write_file(client, path, text) \
	call_tool(client, "write_file", "{s:s, s:s}", "path", path, "content", text)

static void an_edit_says_where_it_landed_and_carries_a_diff(void **state)
{
	put_file(*state, "a", "1\n2\n3\n4\n5\nsix\n7\n8\n9\n10\n");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = edit(client, "a", "six", "6");
	json_t *diff = json_object_get(json_object_get(result->json, "_meta"), META_DIFF);

	assert_succeeds(result, "at line 6");
	assert_string_equal(json_get_text(diff, "path"), scratch_path(*state, "a"));
	assert_string_equal(json_get_text(diff, "oldText"), "3\n4\n5\nsix\n7\n8\n9\n");
	assert_string_equal(json_get_text(diff, "newText"), "3\n4\n5\n6\n7\n8\n9\n");
	assert_int_equal(json_get_integer(diff, "line"), 3);
}

static void a_failed_edit_says_how_to_mend_it(void **state)
{
	put_file(*state, "a", "if (x) {\n\treturn 1;\n}\nif (y) {\n");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(edit(client, "a", "if (x) {\n    return 1;", ""),
	             "At line 2, the file has tabs where old_text has spaces");
	assert_fails(edit(client, "a", "if (", ""), "It is at lines 1, 4");
	assert_fails(edit(client, "a", "zzzzzz", ""), "Nothing in it is close");
	assert_fails(edit(client, "a", "", "x"), "old_text is empty");
	assert_fails(edit(client, "a", "if\t(y) {", ""), "spaces where old_text has tabs");
	assert_fails(edit(client, "a", "}\nif (y) {\nmore", ""),
	             "The file ends before old_text does");
}

static void one_of_a_thing_is_singular(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(write_file(client, "a", "x"), "(1 byte)");
	assert_succeeds(write_file(client, "a", "xy"), "(2 bytes)");
}

static void an_edit_keeps_extended_attributes(void **state)
{
	char value[8] = "";

	put_file(*state, "a", "old\n");
	if (setxattr(scratch_path(*state, "a"), "user.label", "kept", 4, 0) < 0)
		skip_because("this file system has no user attributes");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(edit(client, "a", "old", "new"), "at line 1");
	assert_int_equal(getxattr(scratch_path(*state, "a"), "user.label", value, 7), 4);
	assert_string_equal(value, "kept");
}

static void append_random(GString *text, GRand *random, const char *ending)
{
	static const char *const pieces[] = { "a",  " ",  "\t", "é", "\xff", "\xef\xbb\xbf",
		                              "$&", "\\1" };

	for (int n = g_rand_int_range(random, 0, 12); n > 0; n--)
		g_string_append(text,
		                g_rand_boolean(random)
		                        ? pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]
		                        : ending);
}

static void an_edit_changes_the_matched_bytes_and_no_others(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int round = 0; round < 100; round++) {
		const char *ending = g_rand_boolean(random) ? "\r\n" : "\n";
		g_autoptr(GString) head = g_string_new(NULL), tail = g_string_new(NULL);

		append_random(head, random, g_rand_boolean(random) ? ending : "\n");
		append_random(tail, random, g_rand_boolean(random) ? ending : "\r");
		put_file(*state, "a", format("%sOLD%sTEXT%s", head->str, ending, tail->str));
		assert_succeeds(edit(client, "a", "OLD\nTEXT", "$&\n\\1\nnew"), "1 replacement");
		assert_string_equal(file_text(*state, "a"), format("%s$&%s\\1%snew%s", head->str,
		                                                   ending, ending, tail->str));
	}
}

static void edits_from_two_connections_all_take_effect(void **state)
{
	put_file(*state, "a", host_shell(*state, "printf '<%d>\\n' {0..39}"));

	g_autoptr(Client) even = client_start(*state, NULL), odd = client_start(*state, NULL);
	Result *results[40];

	for (int i = 0; i < 40; i++)
		results[i] = begin_call(i % 2 ? odd : even, "edit_file",
		                        edit_of("a", format("<%d>", i), "done"));
	for (int i = 0; i < 40; i++)
		assert_succeeds(await(i % 2 ? odd : even, results[i]), "Edited");
	assert_lacks(file_text(*state, "a"), "<");
}

/* The keeper takes such a lease, to learn whether a file is open. */
static void an_edit_waits_a_moment_for_a_lease(void **state)
{
	put_file(*state, "a", "one");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(edit(client, "a", "one", "two"), "Edited");

	auto_fd int held = open(scratch_path(*state, "a"), O_RDONLY | O_CLOEXEC);

	signal(SIGIO, SIG_IGN);
	assert_int_equal(fcntl(held, F_SETLEASE, F_RDLCK), 0);

	Result *result = begin_call(client, "edit_file", edit_of("a", "two", "three"));

	assert_eventually(fcntl(held, F_GETLEASE) == F_UNLCK); /* someone wants it back */
	g_usleep(50 * G_TIME_SPAN_MILLISECOND);
	assert_int_equal(fcntl(held, F_SETLEASE, F_UNLCK), 0);
	assert_succeeds(await(client, result), "Edited");

	auto_fd int kept = open(scratch_path(*state, "a"), O_RDONLY | O_CLOEXEC);

	assert_int_equal(fcntl(kept, F_SETLEASE, F_RDLCK), 0);
	result = edit(client, "a", "three", "four");
	assert_fails(result, "cannot open a: another program holds a lease on it");
	assert_lacks(result->text, "max_processes");
	assert_string_equal(file_text(*state, "a"), "three");
}

static void write_file_does_not_overwrite_what_it_has_not_seen(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(write_file(client, "a", "first"), "Created");
	assert_succeeds(write_file(client, "a", "second"), "Replaced");
	put_file(*state, "a", "the user's own");
	assert_fails(write_file(client, "a", "third"), "has changed since");
	assert_succeeds(read_file(client, "a"), "the user's own");
	assert_succeeds(write_file(client, "a", "third"), "Replaced");
}

static void a_write_that_runs_out_of_room_leaves_the_old_file(void **state)
{
	int socket = -1;
	const char *large = until_teardown(g_strnfill(2 << 20, 'x'));

	put_file(*state, "a", "whole");
	start_program(*state,
	              WORDS("bash", "-c", "ulimit -f 1024; exec \"$0\" --stdio --workspace .",
	                    PROGRAM("toolworker")),
	              &socket);

	g_autoptr(Client) client = client_open(socket, NULL);

	assert_fails(write_file(client, "a", large), "cannot write a: File too large");
	assert_fails(edit(client, "a", "whole", large), "cannot write a");
	assert_string_equal(host_shell(*state, "ls -A; cat a"), "a\nwhole");
}

static void images_come_back_as_images(void **state)
{
	static const char gif[] = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";

	host_shell(*state, format("echo %s | base64 -d >dot.bin", gif));

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = read_file(client, "dot.bin");
	json_t *image = json_array_get(json_object_get(result->json, "content"), 1);

	assert_succeeds(result, "dot.bin");
	assert_string_equal(json_get_text(image, "mimeType"), "image/gif");
	assert_string_equal(json_get_text(image, "data"), gif);
}

static void an_encoding_is_named_and_never_guessed(void **state)
{
	put_file(*state, "a",
	         "Gr\xf6\xdf"
	         "e = 1\n");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(read_file(client, "a"), "encoding argument");
	assert_succeeds(
		call_tool(client, "read_file", "{s:s, s:s}", "path", "a", "encoding", "latin1"),
		"Größe = 1\n");
	assert_succeeds(call_tool(client, "edit_file", "{s:s, s:s, s:s, s:s}", "path", "a",
	                          "encoding", "latin1", "old_text", "Größe", "new_text", "Höhe"),
	                "Edited");
	assert_fails(call_tool(client, "edit_file", "{s:s, s:s, s:s, s:s}", "path", "a", "encoding",
	                       "latin1", "old_text", "=", "new_text", "≈"),
	             "cannot convert");
	assert_string_equal(file_text(*state, "a"), "H\xf6he = 1\n");
}

static void tasks_last_and_two_connections_can_write_at_once(void **state)
{
	Client *clients[] = { client_start(*state, NULL), client_start(*state, NULL) };
	Result *results[20];

	for (int i = 0; i < 20; i++)
		results[i] = begin_call(clients[i % 2], "task_create",
		                        json_pack("{s:s}", "subject", "work"));
	for (int i = 0; i < 20; i++)
		assert_succeeds(await(clients[i % 2], results[i]), "Created #");
	client_free(clients[0]);
	client_free(clients[1]);

	g_autoptr(Client) later = client_start(*state, NULL);

	assert_succeeds(
		call_tool(later, "task_update", "{s:i, s:s}", "id", 20, "status", "completed"), "");
	assert_succeeds(call_tool(later, "task_list", "{}"),
	                "#19 [pending] work\n#20 [completed] work\n");
	assert_fails(call_tool(later, "task_update", "{s:i, s:s}", "id", 21, "status", "pending"),
	             "there is no task 21");
	assert_string_equal(host_shell(*state, "ls -A"), "");
}

static void a_released_task_list_opens_and_a_newer_one_is_left_alone(void **state)
{
	static const char newer[] = "{\"version\": 2}";

	put_file(*state, "../tasks/tasks.json",
	         file_text(*state, SOURCE_DIR "/tests/formats/tasks-1.json"));

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "tools.tasks_dir=../tasks"));

	assert_succeeds(
		call_tool(client, "task_list", "{}"),
		"#1 [completed] Find the bug\n#2 [in_progress] Fix it\n    In calendar.c\n");
	put_file(*state, "../tasks/tasks.json", newer);
	assert_fails(call_tool(client, "task_create", "{s:s}", "subject", "x"), "a newer version");
	assert_string_equal(file_text(*state, "../tasks/tasks.json"), newer);
}

static void an_empty_optional_argument_is_left_out(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	put_file(*state, "a", "caf\xe9 one\n");
	assert_succeeds(call_tool(client, "bash", "{s:s, s:s}", "command", "ls", "cwd", ""), "a\n");
	assert_succeeds(call_tool(client, "edit_file", "{s:s, s:s, s:s, s:s}", "path", "a",
	                          "old_text", "one", "new_text", "two", "encoding", ""),
	                "Edited");
	assert_succeeds(call_tool(client, "read_file", "{s:s, s:s}", "path", "a", "encoding", ""),
	                "two");
	assert_succeeds(call_tool(client, "grep", "{s:s, s:s, s:s}", "pattern", "two", "path", "",
	                          "include", ""),
	                "a:1:");
}

static void a_huge_old_text_does_not_hang_the_worker(void **state)
{
	host_shell(*state, "seq 1000000 >long");

	g_autoptr(Client) client = client_start(*state, NULL);
	g_autofree char *line = g_strnfill(12 << 20, 'x');

	assert_fails(call_tool(client, "edit_file", "{s:s, s:s, s:s}", "path", "long", "old_text",
	                       line, "new_text", ""),
	             "Nothing in it is close");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_edit_says_where_it_landed_and_carries_a_diff),
		scratch_test(a_failed_edit_says_how_to_mend_it),
		scratch_test(one_of_a_thing_is_singular),
		scratch_test(an_edit_keeps_extended_attributes),
		scratch_test(an_edit_changes_the_matched_bytes_and_no_others),
		scratch_test(edits_from_two_connections_all_take_effect),
		scratch_test(an_edit_waits_a_moment_for_a_lease),
		scratch_test(write_file_does_not_overwrite_what_it_has_not_seen),
		scratch_test(a_write_that_runs_out_of_room_leaves_the_old_file),
		scratch_test(images_come_back_as_images),
		scratch_test(an_encoding_is_named_and_never_guessed),
		scratch_test(tasks_last_and_two_connections_can_write_at_once),
		scratch_test(a_released_task_list_opens_and_a_newer_one_is_left_alone),
		scratch_test(an_empty_optional_argument_is_left_out),
		scratch_test(a_huge_old_text_does_not_hang_the_worker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
