/* Turns, from a client's prompt to the model and the tools and back. */
#include <sys/socket.h>

#include "agentd/conversation/approval.h"
#include "tests/support/acp_client.h"
#include "tests/support/mcp_client.h"
#include "tests/support/wire.h"

#define BASH(command) "{'name': 'bash', 'arguments': {'command': '" command "'}}"
#define READ(path) "{'name': 'read_file', 'arguments': {'path': '" path "'}}"

static void an_answer_streams_to_the_client_with_its_cost(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'thinking': 'Hm.', 'text': 'Grüße, in more than one piece.',"
	                      " 'input': 500, 'cached': 300}");
	assert_string_equal(editor_prompt(editor, "Hello"), "end_turn");
	assert_string_equal(editor->said->str, "Grüße, in more than one piece.");
	assert_contains(spelled(editor->updates), "'text':'Grüße, in more'");
	assert_contains(spelled(editor->updates),
	                "'agent_thought_chunk','content':{'type':'text','text':'Hm.'}");
	assert_contains(spelled(editor->updates), "'usage_update','used':510,'size':200000");
	assert_contains(spelled(editor->result), "{'input':500,'cached':300,'output':10}");
	assert_contains(mock_request(rig->mock, 0), "\"cache_control\":{\"type\":\"ephemeral\"}");
}

static void many_calls_run_over_one_connection_and_each_is_audited(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	for (int i = 0; i < 10; i++)
		mock_reply(rig->mock,
		           "{'thinking': 'Step %d', 'calls': [" BASH("echo %d >> log") "," READ(
				   "log") "]}",
		           i, i);
	mock_reply(rig->mock, "{'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "Count"), "end_turn");
	assert_string_equal(file_text(rig->scratch, "log"), "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
	assert_contains(messages_sent(rig, -1), "'thinking':'Step 0','signature':");
	assert_contains(messages_sent(rig, 3), "'text':'0\\n1\\n2\\n'");
	assert_int_equal(mock_connection_count(rig->mock), 1);

	json_auto_t *records = audit_records(rig->scratch);

	assert_int_equal(json_array_size(records), 2 * 20);
	assert_contains(spelled(json_array_get(records, 2)), editor->session);
}

static void calls_are_shown_with_kind_location_diff_and_live_output(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);
	const char *path = scratch_path(rig->scratch, "a.txt");

	put_file(rig->scratch, "a.txt", "old\n");
	mock_reply(rig->mock, "{'calls': [{'name': 'edit_file', 'arguments': {'path': 'a.txt',"
	                      " 'old_text': 'old', 'new_text': 'new'}}," BASH(
				      "echo live; until [ -e go ]; do sleep 0.01; done") "]}");
	mock_reply(rig->mock, "{'text': 'Done.'}");
	editor_send_prompt(editor, "Edit");
	while (!strstr(spelled(editor->updates), "'agentd/output':'live"))
		editor_step(editor);
	put_file(rig->scratch, "go", "");
	assert_string_equal(editor_await(editor), "end_turn");

	const char *updates = spelled(editor->updates);

	assert_contains(updates, "'title':'edit_file a.txt','kind':'edit','status':'pending'");
	assert_contains(updates, format("'locations':[{'path':'%s'}]", path));
	assert_contains(
		updates,
		format("{'type':'diff','path':'%s','oldText':'old\\n','newText':'new\\n'}", path));
	assert_contains(updates, "'agentd/outcome':'ok'");
}

static void reads_run_together_and_other_calls_in_order(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);
	g_autoptr(GString) order = g_string_new(NULL);
	json_t *update;
	size_t i;

	mock_reply(rig->mock, "{'calls': [" BASH("echo 1 > a") "," READ("a") "," READ("a") "," BASH(
				      "echo 2 > a") "," READ("a") "]}");
	mock_reply(rig->mock, "{'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	json_array_foreach (editor->updates, i, update)
		if (text_equal(json_get_text(update, "status"), "in_progress"))
			g_string_append_c(order, '(');
		else if (text_equal(json_get_text(update, "status"), "completed"))
			g_string_append_c(order, ')');
	assert_string_equal(order->str, "()(())()()");
	assert_contains(messages_sent(rig, -1),
	                "'call_1_2','content':[{'type':'text','text':'1\\n'");
	assert_contains(messages_sent(rig, -1),
	                "'call_1_4','content':[{'type':'text','text':'2\\n'");
}

static void bad_calls_get_error_results_and_leave_a_valid_history(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);
	g_autofree char *open = g_strnfill(2040, '['), *close = g_strnfill(2040, ']');

	mock_reply(rig->mock,
	           "{'text': ' \\n', 'calls': [{'name': 'no such.tool', 'id': 'same'},"
	           " {'name': 'bash', 'id': 'same', 'arguments': '{\\'command\\': \\'touch ran'},"
	           " {'name': 'bash', 'id': 'bad id!', 'arguments': '{\\'a\\': %s%s}'}]}",
	           open, close);
	mock_reply(rig->mock, "{'text': 'Sorry.'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	assert_contains(messages_sent(rig, -1), "Error: Unknown tool 'no_such_tool'. Available: [");
	assert_contains(
		messages_sent(rig, -1),
		"Error: Tool 'bash' received wrong arguments: they are not a valid JSON object");
	assert_false(file_exists(rig->scratch, "ran"));
}

static void a_call_cut_off_by_max_tokens_is_never_run(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock,
	           "{'text': 'First', 'stop': 'max_tokens', 'calls': [" BASH("touch ran") "]}");
	mock_reply(rig->mock, "{'text': 'Second'}");
	assert_string_equal(editor_prompt(editor, "Go"), "max_tokens");
	assert_string_equal(editor_prompt(editor, "Go on"), "end_turn");
	assert_false(file_exists(rig->scratch, "ran"));
	assert_contains(messages_sent(rig, -1), "First");
	assert_contains(messages_sent(rig, -1), "cut off");
}

static void only_tool_use_runs_calls_and_every_stop_leaves_a_valid_history(void **state)
{
	static const struct {
		const char *reply, *outcome;
	} cases[] = {
		{ "{'stop': 'end_turn'}", "reply was empty" },
		{ "{'thinking': 'only this'}", "reply was empty" },
		{ "{'text': 'a', 'stop': 'stop_sequence'}", "end_turn" },
		{ "{'text': 'a', 'stop': 'tool_use'}", "end_turn" },
		{ "{'text': 'a', 'stop': 'end_turn', 'calls': [" BASH("touch ran") "]}",
		  "end_turn" },
		{ "{'stop': 'refusal', 'calls': [" BASH("touch ran") "]}", "refusal" },
		{ "{'stop': 'schema_enforcement_failed', 'calls': [" BASH("touch ran") "]}",
		  "its reply was dropped: schema_enforcement_failed" },
		{ "{'text': 'a'}", "end_turn" },
	};
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		mock_reply(rig->mock, "%s", cases[i].reply);
		assert_contains(editor_prompt(editor, "Go"), cases[i].outcome);
	}
	assert_false(file_exists(rig->scratch, "ran"));
}

static void a_paused_turn_goes_on_without_a_new_user_message(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'text': 'One', 'stop': 'pause_turn'}");
	mock_reply(rig->mock, "{'text': 'Two'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	assert_true(g_str_has_suffix(messages_sent(rig, -1), "'text':'One'}]}]"));
}

static void a_refused_turn_leaves_the_history_for_good(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'thinking': 'Fine.', 'text': 'Kept'}");
	mock_reply(rig->mock, "{'calls': [" BASH("echo unwelcome") "]}");
	mock_reply(rig->mock, "{'stop': 'refusal'}");
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "First"), "end_turn");
	assert_string_equal(editor_prompt(editor, "Something unwelcome"), "refusal");
	editor_leave(editor);
	assert_string_equal(editor_prompt(editor_resume(rig, editor->session), "Third"),
	                    "end_turn");
	assert_contains(messages_sent(rig, -1), "Kept");
	assert_lacks(messages_sent(rig, -1), "unwelcome");
}

static void budgets_stop_a_runaway_turn(void **state)
{
	Rig *rig = *state;
	Editor *editor =
		editor_start(rig, WORDS("agent.max_steps=3", "agent.max_turn_tokens=1000"));

	for (int i = 0; i < 5; i++)
		mock_reply(rig->mock, "{'input': %d, 'cached': 5000, 'calls': [" BASH("true") "]}",
		           i < 3 ? 5001 : 5600);
	assert_string_equal(editor_prompt(editor, "Go"), "max_turn_requests");
	assert_contains(editor->notices->str, "agent.max_steps");
	assert_int_equal(mock_request_count(rig->mock), 3);
	assert_string_equal(editor_prompt(editor, "Go on"), "max_turn_requests");
	assert_contains(editor->notices->str, "agent.max_turn_tokens");
	assert_int_equal(mock_request_count(rig->mock), 5);
}

static void cancelling_ends_a_running_call_and_skips_the_rest(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock,
	           "{'calls': [" BASH("touch began; sleep 100") "," BASH("touch ran") "]}");
	mock_reply(rig->mock, "{'text': 'Yes'}");
	editor_send_prompt(editor, "Go");
	assert_eventually(file_exists(rig->scratch, "began"));
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");
	assert_string_equal(editor_prompt(editor, "Still there?"), "end_turn");
	assert_contains(messages_sent(rig, -1), "interrupted: the turn was cancelled");
	assert_contains(messages_sent(rig, -1), "Not run");
	assert_false(file_exists(rig->scratch, "ran"));
	assert_eventually(strstr(
		host_shell(rig->scratch, format("cat %s/audit/*.jsonl", rig->scratch->state)),
		"\"cancelled\""));
}

static void cancelling_ends_a_silent_stream_and_a_wait_to_retry(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'text': 'Half', 'cut': -10, 'hang': true}");
	editor_send_prompt(editor, "Go");
	while (editor->said->len == 0)
		editor_step(editor);
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");

	mock_reply(rig->mock,
	           "{'status': 429, 'error': 'Slow down', 'header': 'retry-after: 500'}");
	editor_send_prompt(editor, "Again");
	while (editor->notices->len == 0)
		editor_step(editor);
	assert_contains(editor->notices->str, "Trying again in 500.0 s");
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");
}

static void a_dead_toolworker_is_one_message_and_a_new_one_is_picked_up(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'calls': [" BASH("touch began; sleep 100") "]}");
	editor_send_prompt(editor, "Go");
	assert_eventually(file_exists(rig->scratch, "began"));
	rig_crash_toolworker(rig);
	assert_contains(editor_await(editor), "lost the toolworker at");
	assert_contains(editor_prompt(editor, "Again"), "the toolworker is not running");

	rig_start_toolworker(rig, NULL);
	mock_reply(rig->mock, "{'calls': [" BASH("echo back") "]}");
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "Again"), "end_turn");
	assert_contains(messages_sent(rig, -1), "It may have run");
	assert_contains(messages_sent(rig, -1), "'text':'back");
}

static void agents_md_joins_the_system_prompt_once(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	put_file(rig->scratch, "AGENTS.md", "Indent with tabs.\n");
	mock_reply(rig->mock, "{'thinking': 'Signed.', 'text': 'One'}");
	mock_reply(rig->mock, "{'text': 'Two'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	put_file(rig->scratch, "AGENTS.md", "Indent with spaces.\n");
	editor_leave(editor);
	assert_string_equal(editor_prompt(editor_resume(rig, editor->session), "Go"), "end_turn");
	assert_contains(mock_request(rig->mock, -1), "Indent with tabs.");
}

static const char *ask_permission(Editor *editor, const char *choice, const char *word)
{
	editor->choice = choice;
	mock_reply(editor->rig->mock, "{'calls': [" BASH("git stash clear; echo %s >> log") "]}",
	           word);
	mock_reply(editor->rig->mock, "{'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
	return spelled(editor->questions);
}

static void an_approval_covers_one_exact_call(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	assert_contains(ask_permission(editor, "reject_once", "a"), "'agentd/rule':'git-discard'");
	assert_contains(ask_permission(editor, "no such option", "a"), "'kind':'allow_always'");
	assert_false(file_exists(rig->scratch, "log"));
	assert_contains(ask_permission(editor, "allow_once", "a"), "echo a >> log");
	assert_contains(ask_permission(editor, "allow_always", "a"), "echo a >> log");
	assert_string_equal(ask_permission(editor, "reject_once", "a"), "[]");
	assert_contains(ask_permission(editor, "reject_once", "b"), "echo b >> log");
	assert_string_equal(file_text(rig->scratch, "log"), "a\na\na\n");

	json_auto_t *records = audit_records(rig->scratch);

	assert_contains(spelled(records), "remembered");
}

static void cancelling_withdraws_an_open_question(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'calls': [" BASH("git stash clear; touch ran") "]}");
	editor_send_prompt(editor, "Go");
	while (json_array_size(editor->questions) == 0)
		editor_step(editor);
	editor_cancel(editor);
	assert_string_equal(editor_await(editor), "cancelled");
	ask_permission(editor, "allow_once", "a");
	assert_true(file_exists(rig->scratch, "log"));
	assert_false(file_exists(rig->scratch, "ran"));
}

static void an_answer_that_does_not_accept_has_no_content(void **state)
{
	g_autoptr(sd_event) loop = NULL;
	json_auto_t *id = json_integer(1);
	int pair[2];

	assert_int_equal(sd_event_new(&loop), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);

	auto_fd int toolworker = pair[1];
	g_autoptr(Rpc) rpc = rpc_new(loop, pair[0], pair[0], NULL, NULL, NULL);

	approval_seek(&(Toolbox){ .rpc = rpc }, NULL, id, NULL);
	assert_contains(wire_receive(toolworker), "'result':{'action':'cancel','_meta'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(an_answer_streams_to_the_client_with_its_cost),
		rig_test(many_calls_run_over_one_connection_and_each_is_audited),
		rig_test(calls_are_shown_with_kind_location_diff_and_live_output),
		rig_test(reads_run_together_and_other_calls_in_order),
		rig_test(bad_calls_get_error_results_and_leave_a_valid_history),
		rig_test(a_call_cut_off_by_max_tokens_is_never_run),
		rig_test(only_tool_use_runs_calls_and_every_stop_leaves_a_valid_history),
		rig_test(a_paused_turn_goes_on_without_a_new_user_message),
		rig_test(a_refused_turn_leaves_the_history_for_good),
		rig_test(budgets_stop_a_runaway_turn),
		rig_test(cancelling_ends_a_running_call_and_skips_the_rest),
		rig_test(cancelling_ends_a_silent_stream_and_a_wait_to_retry),
		rig_test(a_dead_toolworker_is_one_message_and_a_new_one_is_picked_up),
		rig_test(agents_md_joins_the_system_prompt_once),
		rig_test(an_approval_covers_one_exact_call),
		rig_test(cancelling_withdraws_an_open_question),
		scratch_test(an_answer_that_does_not_accept_has_no_content),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
