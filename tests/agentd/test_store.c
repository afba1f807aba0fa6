/* Conversations that outlast their client and their daemon. */
#include <signal.h>
#include <sqlite3.h>

#include "agentd/server/session.h"
#include "common/meta_acp.h"
#include "tests/support/acp_client.h"

static const char *store_path(Rig *rig)
{
	return format("%s/conversations/store.db", rig->scratch->state);
}

static int keep_cell(void *kept, int count, char **cells, char **names)
{
	*(const char **)kept = format("%s", cells[0]);
	return 0;
}

/* Returns the first cell of the last row. */
static const char *run_sql(Rig *rig, const char *sql)
{
	const char *cell = NULL;
	sqlite3 *db;

	g_mkdir_with_parents(format("%s/conversations", rig->scratch->state), 0700);
	assert_int_equal(sqlite3_open(store_path(rig), &db), SQLITE_OK);
	sqlite3_busy_timeout(db, 10000);
	assert_int_equal(sqlite3_exec(db, sql, keep_cell, &cell, NULL), SQLITE_OK);
	sqlite3_close(db);
	return cell;
}

static Editor *converse(Rig *rig, const char *prompt)
{
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'thinking': 'Hm.', 'calls': [{'name': 'bash', 'arguments':"
	                      " {'command': 'echo out$((1+1))'}}]}");
	mock_reply(rig->mock, "{'text': 'The answer.'}");
	assert_string_equal(editor_prompt(editor, prompt), "end_turn");
	return editor;
}

static const char *listing(Editor *editor, json_t *params)
{
	assert_string_equal(editor_call(editor, "session/list", params), "ok");
	return spelled(editor->result);
}

static void load_replays_a_conversation_and_resume_does_not(void **state)
{
	Rig *rig = *state;
	const char *session = converse(rig, "The question")->session;

	rig_stop(&rig->agentd, SIGKILL);
	rig_start_agentd(rig, NULL);

	Editor *editor = editor_resume(rig, session);

	assert_int_equal(json_array_size(editor->updates), 0);
	assert_string_equal(editor_call(editor, "session/load", NULL), "ok");
	assert_true(g_pattern_match_simple(
		"*user_message_chunk*The question*agent_thought_chunk*Hm.*'tool_call'*"
		"'tool_call_update'*completed*out2*agent_message_chunk*The answer.*",
		spelled(editor->updates)));
	mock_reply(rig->mock, "{'text': 'More.'}");
	assert_string_equal(editor_prompt(editor, "Go on"), "end_turn");
	assert_contains(messages_sent(rig, -1), "out2");
}

static void the_list_has_the_latest_first_and_no_empty_conversation(void **state)
{
	Rig *rig = *state;
	Editor *older = converse(rig, "Older\nsecond line"), *newer = converse(rig, "Newer");
	Editor *empty = editor_start(rig, NULL);

	assert_true(g_pattern_match_simple("*'title':'Newer','updatedAt':'2*'title':'Older',*",
	                                   listing(empty, NULL)));
	assert_lacks(listing(empty, NULL), empty->session);
	assert_string_equal(editor_call(older, ACP_NOTE, quoted_json("{'text': 'x'}")), "ok");
	assert_true(g_pattern_match_simple(
		format("*%s*%s*", older->session, newer->session),
		listing(empty, quoted_json("{'cwd': '%s'}", rig->scratch->workspace))));
	assert_string_equal(listing(empty, quoted_json("{'cwd': '/elsewhere'}")),
	                    "{'sessions':[]}");
}

static void a_long_list_comes_in_pages(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	run_sql(rig, format("WITH n(i) AS (SELECT 2 UNION SELECT i + 1 FROM n WHERE i < 601)"
	                    "  INSERT INTO conversations SELECT i, i, %d, '/', '/', 'x' FROM n;"
	                    "INSERT INTO entries (conversation, entry)"
	                    "  SELECT number, '{}' FROM conversations WHERE number > 1",
	                    getuid()));
	listing(editor, NULL);
	assert_int_equal(json_array_size(json_object_get(editor->result, "sessions")), 500);
	assert_lacks(listing(editor, json_pack("{s:s}", "cursor",
	                                       json_get_text(editor->result, "nextCursor"))),
	             "nextCursor");
	assert_int_equal(json_array_size(json_object_get(editor->result, "sessions")), 100);
}

static void a_deleted_conversation_is_gone_whether_it_was_open_or_not(void **state)
{
	Rig *rig = *state;
	Editor *open = converse(rig, "One"), *closed = converse(rig, "Two");

	assert_string_equal(editor_call(closed, "session/close", NULL), "ok");
	assert_contains(editor_prompt(closed, "Hello?"), "is not open on this connection");
	assert_string_equal(editor_call(closed, "session/delete", NULL), "ok");
	assert_string_equal(editor_call(open, "session/delete", NULL), "ok");
	assert_string_equal(editor_call(open, "session/delete", NULL), "ok"); /* as ACP asks */
	assert_contains(editor_call(open, "session/resume", NULL), "you have no conversation");
	assert_int_equal(open->code, ACP_NOT_FOUND);
	assert_string_equal(run_sql(rig, "SELECT count(*) FROM entries"), "0");
}

static void a_conversation_is_open_in_one_place_even_across_daemons(void **state)
{
	Rig *rig = *state;
	Editor *first = converse(rig, "One");

	rig->socket = scratch_path(rig->scratch, "../second.sock");
	rig_start_agentd(rig, NULL);

	Editor *second = editor_connect(rig);

	second->session = first->session;
	assert_contains(editor_call(second, "session/resume", NULL), "open in another client");
	editor_leave(first);
	assert_string_equal(editor_call(second, "session/resume", NULL), "ok");
}

static void a_note_goes_with_the_next_prompt(void **state)
{
	Rig *rig = *state;
	Editor *editor = converse(rig, "One");

	assert_string_equal(
		editor_call(editor, ACP_NOTE, quoted_json("{'text': 'It was undone.'}")), "ok");
	editor_leave(editor);
	mock_reply(rig->mock, "{'text': 'Noted.'}");
	assert_string_equal(editor_prompt(editor_resume(rig, editor->session), "Two"), "end_turn");
	assert_contains(messages_sent(rig, -1),
	                "'text':'[It was undone.]'},{'type':'text','text':'Two'}");
}

static void a_call_is_not_run_unless_it_was_stored(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	for (const char *const *kind = WORDS("reply", "result"); *kind; kind++) {
		run_sql(rig, format("CREATE TRIGGER jam BEFORE INSERT ON entries"
		                    "  WHEN new.entry LIKE '{\"kind\":\"%s\"%%'"
		                    "  BEGIN SELECT raise(ABORT, 'disk is full'); END",
		                    *kind));
		mock_reply(
			rig->mock,
			"{'calls': [{'name': 'bash', 'arguments': {'command': 'echo %s >> ran'}},"
			" {'name': 'bash', 'arguments': {'command': 'echo second >> ran'}}]}",
			*kind);
		assert_contains(editor_prompt(editor, "Go"), "store.db: disk is full");
		run_sql(rig, "DROP TRIGGER jam");
	}
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "Again"), "end_turn");
	assert_string_equal(file_text(rig->scratch, "ran"), "result\n");
}

static void a_store_of_format_1_still_opens(void **state)
{
	Rig *rig = *state;

	run_sql(rig, file_text(rig->scratch, SOURCE_DIR "/tests/formats/conversations-1.sql"));
	run_sql(rig, format("UPDATE conversations SET owner = %d, workspace = '%s'", getuid(),
	                    rig->scratch->workspace));

	Editor *editor = editor_start(rig, NULL);

	assert_contains(listing(editor, NULL), "'title':'What is in notes.txt?'");
	editor->session = "sample";
	assert_string_equal(editor_call(editor, "session/load", NULL), "ok");
	assert_contains(editor->said->str, "A shopping list.");
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "Still there?"), "end_turn");
	assert_true(g_pattern_match_simple("*The user asked*was undone*Add eggs*was interrupted*",
	                                   messages_sent(rig, -1)));
	assert_lacks(messages_sent(rig, -1), "refused");
}

static void a_newer_store_is_refused_untouched(void **state)
{
	Rig *rig = *state;
	const char *fingerprint = format("sha256sum < %s", store_path(rig));

	run_sql(rig, "CREATE TABLE future (x); PRAGMA user_version = 2");

	const char *before = host_shell(rig->scratch, fingerprint);
	struct run run = run_program(rig->scratch, WORDS(PROGRAM("agentd"), "--listen", rig->socket,
	                                                 "--worker", rig->worker_socket));

	assert_int_equal(run.status, EXIT_FAILED);
	assert_contains(run.err, "has format 2, and this agentd knows only up to 1");
	assert_string_equal(host_shell(rig->scratch, fingerprint), before);
}

static void a_deleted_conversation_leaves_no_words_in_the_stores_files(void **state)
{
	Rig *rig = *state;
	Editor *editor = converse(rig, "Confidential");
	const char *search = format("grep -l Confidential %s* || true", store_path(rig));

	assert_contains(host_shell(rig->scratch, search), "store.db");
	assert_string_equal(editor_call(editor, "session/delete", NULL), "ok");
	assert_string_equal(host_shell(rig->scratch, search), "");
}

static void a_conversation_resumes_only_for_a_client_in_its_workspace(void **state)
{
	Rig *rig = *state;
	Editor *editor = converse(rig, "One");

	assert_string_equal(editor_call(editor, "session/close", NULL), "ok");
	assert_contains(editor_call(editor, "session/load", quoted_json("{'cwd': '/elsewhere'}")),
	                "/elsewhere is outside the workspace");
	assert_string_equal(editor_call(editor, "session/load",
	                                quoted_json("{'cwd': '%s/sub'}", rig->scratch->workspace)),
	                    "ok");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(load_replays_a_conversation_and_resume_does_not),
		rig_test(the_list_has_the_latest_first_and_no_empty_conversation),
		rig_test(a_long_list_comes_in_pages),
		rig_test(a_deleted_conversation_is_gone_whether_it_was_open_or_not),
		rig_test(a_conversation_is_open_in_one_place_even_across_daemons),
		rig_test(a_note_goes_with_the_next_prompt),
		rig_test(a_call_is_not_run_unless_it_was_stored),
		rig_test(a_store_of_format_1_still_opens),
		rig_test(a_newer_store_is_refused_untouched),
		rig_test(a_deleted_conversation_leaves_no_words_in_the_stores_files),
		rig_test(a_conversation_resumes_only_for_a_client_in_its_workspace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
