#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "common/database.h"
#include "common/meta.h"
#include "tests/support/checkpoints.h"

#define FOLDER "~/.local/state/agentd/audit"
#define LOG FOLDER "/00000001.jsonl"

static const char *verify(Client *client, json_t *anchor)
{
	json_auto_t *verdict = rpc_call(client->rpc, METHOD_AUDIT_VERIFY, anchor, NULL);
	GString *text = g_string_new(NULL);

	json_append(text, verdict);
	return until_teardown(g_string_free(text, false));
}

static void make_calls(Client *client, int count)
{
	while (count-- > 0)
		assert_succeeds(call_tool(client, "task_list", "{}"), "no tasks");
}

static void every_call_has_a_begin_and_an_end(void **state)
{
	Scratch *scratch = *state;
	g_autoptr(Client) client = client_start(scratch, NULL);
	static const char *const outcomes[] = {
		"ok", "error", "denied", "timeout", "error", "error"
	};

	bash(client, "true\n: '\033[2J'");
	bash(client, "false");
	bash(client, "sudo -n true");
	call_tool(client, "bash", "{s:s, s:f}", "command", "sleep 99", "timeout", 0.01);
	call_tool(client, "nope", "{}");
	call_tool(client, "bash", "[]");

	json_auto_t *records = audit_records(scratch);

	assert_int_equal(json_array_size(records), 2 * G_N_ELEMENTS(outcomes));
	for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
		json_t *begin = json_array_get(records, 2 * i),
		       *end = json_array_get(records, 2 * i + 1);

		assert_string_equal(json_get_text(begin, "event"), "begin");
		assert_string_equal(json_get_text(end, "call"), json_get_text(begin, "call"));
		assert_string_equal(json_get_text(end, "outcome"), outcomes[i]);
		assert_string_equal(json_get_text(end, "workspace"), scratch->workspace);
		assert_int_equal(json_get_integer(end, "uid"), getuid());
		assert_int_equal(json_get_integer(end, "pid"), getpid());
		assert_true(json_is_integer(json_object_get(end, "duration_ms")));
	}
	assert_string_equal(
		json_get_text(json_object_get(json_array_get(records, 0), "arguments"), "command"),
		"true\n: '\033[2J'");
	assert_string_equal(json_get_text(json_array_get(records, 5), "rule"), "privilege");
}

static void file_contents_are_logged_as_a_size_and_a_hash(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	call_tool(client, "write_file", "{s:s, s:s}", "path", "a", "content", "hunter2");
	call_tool(client, "edit_file", "{s:s, s:s, s:s}", "path", "a", "old_text", "hunter2",
	          "new_text", "hunter3");
	assert_lacks(host_shell(*state, "cat " LOG), "hunter");
	assert_contains(host_shell(*state, "cat " LOG),
	                format("{\"size\":7,\"sha256\":\"%.64s\"}",
	                       host_shell(*state, "printf hunter2 | sha256sum")));
}

static void a_call_that_cannot_be_recorded_does_not_run(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	make_calls(client, 1);
	host_shell(*state, "rm -r " FOLDER);
	assert_fails(bash(client, "touch ran"), "it did not run: cannot write the audit log");
	assert_false(file_exists(*state, "ran"));
}

static bool has_open_step(Database *store)
{
	return query_number(store, "SELECT 1 FROM changesets WHERE keeper IS NOT NULL");
}

/* The keeper has heard of it by then. */
static void a_call_that_cannot_be_recorded_is_blamed_for_nothing(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "true"), "");

	auto_fd int log = open(host_shell(*state, "printf %s " FOLDER), O_DIRECTORY | O_CLOEXEC);
	g_autoptr(Database) store = database_open(store_path(*state), NULL);

	assert_int_equal(flock(log, LOCK_EX), 0);

	Result *call = begin_call(client, "bash", json_pack("{s:s}", "command", "true"));

	assert_eventually(has_open_step(store));
	put_file(*state, ".envrc", "the user's");
	host_shell(*state, "rm -r " FOLDER);
	assert_int_equal(flock(log, LOCK_UN), 0);
	assert_fails(await(client, call), "cannot write the audit log");
	assert_eventually(!has_open_step(store));
	assert_true(file_exists(*state, ".envrc"));
}

static void one_chain_runs_through_connections_restarts_and_rotation(void **state)
{
	const char *const *flags = WORDS("-o", "audit.rotate_size=2K", "-o", "audit.sync=true");

	for (int restart = 0; restart < 2; restart++) {
		Client *clients[3];
		Result *results[30];

		for (int i = 0; i < 3; i++)
			clients[i] = client_start(*state, flags);
		for (int i = 0; i < 30; i++)
			results[i] = begin_call(clients[i % 3], "task_list", json_object());
		for (int i = 0; i < 30; i++)
			assert_succeeds(await(clients[i % 3], results[i]), "");
		for (int i = 0; i < 3; i++)
			client_free(clients[i]);
	}

	g_autoptr(Client) client = client_start(*state, flags);

	assert_contains(verify(client, NULL), "\"intact\":true,\"records\":120,\"first\":1,");
	host_shell(*state, "rm " LOG);
	assert_contains(verify(client, NULL), "\"intact\":true");
	host_shell(*state, "rm " FOLDER "/00000003.jsonl");
	assert_contains(verify(client, NULL), "00000004.jsonl:1: records ");
}

static void tampering_is_found_and_named(void **state)
{
	static const char *const rows[][2] = {
		{ "3s/task_list/task_lost/", "00000001.jsonl:3: record 3 was changed" },
		{ "6s/\"ok\"/\"no\"/", "record 6 was changed" },
		{ "1d", "record 1 is missing" },
		{ "3,4d", "records 3 to 4 are missing" },
		{ "3{h;d};4G", "record 3 is out of place, after record 4" },
		{ "3p", "record 3 is out of place" },
		{ "3s/.*/garbage/", "record 3 is missing" },
		{ "3a{\"uid\":0}", "a record has no hash" },
	};
	g_autoptr(Client) client = client_start(*state, NULL);

	make_calls(client, 3);
	host_shell(*state, "cp " LOG " ../whole");
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		host_shell(*state, format("sed '%s' ../whole >" LOG, rows[i][0]));
		assert_contains(verify(client, NULL), "\"intact\":false");
		assert_contains(verify(client, NULL), rows[i][1]);
	}
}

static void a_anchor_shows_a_cut_or_rewritten_tail(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	make_calls(client, 2);

	json_auto_t *records = audit_records(*state);
	json_t *last = json_array_get(records, 3);

	assert_contains(verify(client, json_incref(last)), "\"intact\":true");
	host_shell(*state, "sed -i '3,$d' " LOG);
	assert_contains(verify(client, json_incref(last)),
	                "ends at record 2, but the journal has record 4");
	make_calls(client, 1);
	assert_contains(verify(client, json_incref(last)),
	                "record 4 is not the one in the journal");
}

static void a_torn_line_loses_nothing_else(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	make_calls(client, 1);
	host_shell(*state, "printf '{\"v\":1,\"ti' >>" LOG);
	make_calls(client, 1);
	host_shell(*state, "truncate -s -1 " LOG);
	make_calls(client, 1);
	assert_contains(verify(client, NULL), "\"intact\":true,\"records\":6,");
	assert_contains(verify(client, NULL), "\"torn\":1");
}

static void reading_goes_on_from_a_cursor(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "audit.rotate_size=1K"));

	make_calls(client, 3);

	json_auto_t *first = rpc_call(client->rpc, METHOD_AUDIT, NULL, NULL);

	make_calls(client, 2);

	json_auto_t *rest =
		rpc_call(client->rpc, METHOD_AUDIT,
	                 json_pack("{s:O}", "cursor", json_object_get(first, "cursor")), NULL);

	assert_int_equal(json_array_size(json_object_get(first, "records")), 6);
	assert_int_equal(json_array_size(json_object_get(rest, "records")), 4);
	assert_int_equal(
		json_get_integer(json_array_get(json_object_get(rest, "records"), 0), "seq"), 7);
}

static void a_claim_to_be_someone_else_counts_only_from_agentd(void **state)
{
	const char *socket = scratch_path(*state, "../sock");

	for (int is_agentd = 0; is_agentd < 2; is_agentd++) {
		pid_t server =
			start_program(*state,
		                      WORDS(PROGRAM("toolworker"), "--workspace", ".", "--listen",
		                            socket, "-o", "access.users=4242", "-o",
		                            format("access.agentd_user=%s",
		                                   is_agentd ? g_get_user_name() : "agentd")),
		                      NULL);
		Client *client =
			client_connect(socket, json_pack("{s:{s:i, s:s}}", "_meta", META_UID, 4242,
		                                         META_CONVERSATION, "c1"));

		make_calls(client, 1);

		json_auto_t *page = rpc_call(client->rpc, METHOD_AUDIT, NULL, NULL);
		json_t *seen = json_object_get(page, "records");

		assert_int_equal(json_array_size(seen), 2); /* not the other person's two */
		assert_int_equal(json_get_integer(json_array_get(seen, 0), "uid"),
		                 is_agentd ? 4242 : getuid());
		assert_string_equal(json_get_text(json_array_get(seen, 0), "conversation"), "c1");
		client_free(client);
		stop_program(server, SIGTERM);
	}
}

static void a_released_log_goes_on_and_a_newer_one_is_left_alone(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	host_shell(*state, "cat '" SOURCE_DIR "/tests/formats/audit-1.jsonl' >" LOG);
	make_calls(client, 1);
	assert_contains(verify(client, NULL), "\"intact\":true,\"records\":6,");
	host_shell(*state, "sed -i '$s/\"v\":1/\"v\":2/' " LOG);

	const char *newer = host_shell(*state, "cat " LOG);

	assert_fails(bash(client, "true"), "a newer version");
	assert_string_equal(host_shell(*state, "cat " LOG), newer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_call_has_a_begin_and_an_end),
		scratch_test(file_contents_are_logged_as_a_size_and_a_hash),
		scratch_test(a_call_that_cannot_be_recorded_does_not_run),
		scratch_test(a_call_that_cannot_be_recorded_is_blamed_for_nothing),
		scratch_test(one_chain_runs_through_connections_restarts_and_rotation),
		scratch_test(tampering_is_found_and_named),
		scratch_test(a_anchor_shows_a_cut_or_rewritten_tail),
		scratch_test(a_torn_line_loses_nothing_else),
		scratch_test(reading_goes_on_from_a_cursor),
		scratch_test(a_claim_to_be_someone_else_counts_only_from_agentd),
		scratch_test(a_released_log_goes_on_and_a_newer_one_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
