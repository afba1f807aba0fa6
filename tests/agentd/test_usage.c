/* What turns cost, the daily budget, and how long conversations are kept. */
#include <signal.h>
#include <sqlite3.h>

#include "common/meta_status.h"
#include "tests/support/acp_client.h"

static void run_sql(Rig *rig, const char *file, const char *sql)
{
	const char *folder = format("%s/conversations", rig->scratch->state);
	sqlite3 *db;

	g_mkdir_with_parents(folder, 0700);
	assert_int_equal(sqlite3_open(format("%s/%s", folder, file), &db), SQLITE_OK);
	sqlite3_busy_timeout(db, 10000);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

static const char *usage(Editor *editor)
{
	assert_string_equal(editor_call(editor, ACP_USAGE, NULL), "ok");
	return spelled(editor->result);
}

static const char *spend(Editor *editor, int input, int cached)
{
	mock_reply(editor->rig->mock, "{'text': 'Yes.', 'input': %d, 'cached': %d}", input, cached);
	return editor_prompt(editor, "Well?");
}

static void each_turn_is_counted_by_user_and_model(void **state)
{
	Editor *editor = editor_start(*state, WORDS("model.name=mock"));

	assert_contains(usage(editor), "'today':[]");
	mock_reply(editor->rig->mock,
	           "{'calls': [{'name': 'task_list', 'arguments': {}}], 'input': 100}");
	assert_string_equal(spend(editor, 200, 0), "end_turn");
	assert_string_equal(spend(editor, 400, 0), "end_turn");
	assert_contains(usage(editor), format("{'uid':%u,", getuid()));
	assert_contains(usage(editor), "'model':'mock','turns':2,'input':700,'cached':0,");
}

static void the_budget_outlasts_the_conversation_and_the_daemon(void **state)
{
	Rig *rig = *state;
	const char *const *settings = WORDS("agent.tokens_per_day=1000");
	Editor *editor = editor_start(rig, settings);

	assert_string_equal(spend(editor, 5000, 4900), "end_turn"); /* what was cached is free */
	mock_reply(rig->mock, "{'calls': [{'name': 'task_list', 'arguments': {}}], 'input': 900}");
	assert_contains(editor_prompt(editor, "More"), "agent.tokens_per_day is 1000");
	assert_int_equal(editor->code, RPC_REFUSED);
	assert_string_equal(editor_call(editor, "session/delete", NULL), "ok");
	rig_stop(&rig->agentd, SIGTERM);

	editor = editor_start(rig, settings);
	assert_contains(editor_prompt(editor, "Again"), "starts again at midnight UTC");
	assert_int_equal(mock_request_count(rig->mock), 2);

	run_sql(rig, "usage.db", "UPDATE turns SET day = date(day, '-1 day')");
	assert_string_equal(spend(editor, 10, 0), "end_turn");
}

static void a_ledger_of_format_1_opens_and_a_newer_one_is_refused(void **state)
{
	Rig *rig = *state;

	run_sql(rig, "usage.db", file_text(rig->scratch, SOURCE_DIR "/tests/formats/usage-1.sql"));
	run_sql(rig, "usage.db", format("UPDATE turns SET day = date(), uid = %u", getuid()));
	assert_contains(usage(editor_start(rig, NULL)),
	                "'model':'sample','turns':1,'input':9000,'cached':8000,'output':500");
	rig_stop(&rig->agentd, SIGTERM);
	run_sql(rig, "usage.db", "PRAGMA user_version = 2");
	assert_contains(editor_call(editor_start(rig, NULL), ACP_USAGE, NULL), "has format 2");
}

static void old_conversations_are_deleted_only_if_asked(void **state)
{
	Rig *rig = *state;
	Editor *old = editor_start(rig, NULL), *young = editor_start(rig, NULL);

	spend(old, 10, 0);
	run_sql(rig, "store.db",
	        "UPDATE entries SET time = strftime('%Y-%m-%dT%H:%M:%fZ', time, '-5 days')");
	spend(young, 10, 0);
	run_sql(rig, "store.db",
	        "UPDATE entries SET time = strftime('%Y-%m-%dT%H:%M:%fZ', time, '-5 days')");
	for (int limited = 0; limited < 2; limited++) {
		rig_stop(&rig->agentd, SIGTERM);

		Editor *editor = editor_start(rig, limited ? WORDS("agent.keep_days=7") : NULL);

		assert_string_equal(editor_call(editor, "session/list", NULL), "ok");
		assert_contains(spelled(editor->result), young->session);
		assert_int_equal(strstr(spelled(editor->result), old->session) == NULL, limited);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(each_turn_is_counted_by_user_and_model),
		rig_test(the_budget_outlasts_the_conversation_and_the_daemon),
		rig_test(a_ledger_of_format_1_opens_and_a_newer_one_is_refused),
		rig_test(old_conversations_are_deleted_only_if_asked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
