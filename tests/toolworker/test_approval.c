/* The commands here are harmless; a policy of the test's own asks about them. */
#include "common/meta.h"
#include "tests/support/mcp_client.h"
#include "tests/support/wire.h"

#define MODERN \
	"'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28'," \
	"'io.modelcontextprotocol/clientCapabilities':{'elicitation':{}}}"

static int start_raw(Scratch *scratch, pid_t *server)
{
	put_file(scratch, "../home/.config/agentd/policy.conf",
	         "[rule touching]\nverdict = ask\nreason = It makes a file.\nmatch = touch\n"
	         "[rule folders]\nverdict = deny\nreason = It makes a folder.\nmatch = mkdir\n"
	         "[tool task_create]\nverdict = ask\n");
	return wire_start(scratch, NULL, server);
}

static Client *start(Scratch *scratch, const char *answer)
{
	pid_t server;
	Client *client = client_open(start_raw(scratch, &server),
	                             json_pack("{s:{s:{}}}", "capabilities", "elicitation"));

	client->server = server;
	client->answer = answer;
	return client;
}

static const char *in_last_record(Scratch *scratch, const char *key)
{
	json_auto_t *records = audit_records(scratch);

	return format("%s",
	              json_get_text(json_array_get(records, json_array_size(records) - 1), key)
	                      ?: "");
}

static void an_approval_covers_that_one_call_and_is_audited(void **state)
{
	g_autoptr(Client) client = start(*state, "accept");

	assert_succeeds(bash(client, "touch a # \033[2K\rharmless"), "");
	assert_contains(json_get_text(client->question, "message"),
	                "Rule touching: It makes a file.");
	assert_contains(json_get_text(client->question, "message"), "command: touch a # \\");
	assert_null(strpbrk(json_get_text(client->question, "message"), "\033\r"));
	assert_string_equal(in_last_record(*state, "approver"), g_get_user_name());
	assert_string_equal(in_last_record(*state, "rule"), "touching");
	client->answer = "decline";
	assert_fails(bash(client, "rm a; touch b"), "The user declined it");
	assert_string_equal(in_last_record(*state, "outcome"), "denied");
	assert_string_equal(host_shell(*state, "ls"), "a\n");
}

static void no_approval_lifts_a_denial(void **state)
{
	g_autoptr(Client) client = start(*state, "accept");

	assert_fails(bash(client, "touch a; mkdir b"),
	             "Error: Dangerous command blocked: folders: It makes a folder.");
	assert_null(client->question);
	assert_string_equal(host_shell(*state, "ls"), "");
}

static void with_nobody_to_ask_it_says_how_to_permit(void **state)
{
	g_autoptr(Client) client = client_open(start_raw(*state, NULL), NULL);
	Result *result = bash(client, "touch a");

	assert_fails(result, "there is nobody to ask");
	assert_contains(result->text, "policy.conf:\n[rule touching]\nverdict = allow");
	assert_fails(call_tool(client, "task_create", "{s:s}", "subject", "x"), "task_create");
	assert_false(file_exists(*state, "a"));
}

static void the_timeout_starts_after_the_approval(void **state)
{
	auto_fd int socket = start_raw(*state, NULL);

	wire_ask(socket,
	         "{'id':1,'method':'initialize','params':{'capabilities':{'elicitation':{}}}}");
	assert_contains(wire_ask(socket, "{'id':2,'method':'tools/call','params':{'name':'bash',"
	                                 "'arguments':{'command':'touch a','timeout':1}}}"),
	                "'id':1,'method':'elicitation/create'");
	g_usleep(1200000);
	assert_contains(wire_ask(socket,
	                         "{'id':1,'result':{'action':'accept','_meta':{'" META_APPROVAL
	                         "':'--yes'}}}"),
	                "'isError':false");
	assert_string_equal(in_last_record(*state, "approval"), "--yes");
}

static void cancelling_withdraws_the_question(void **state)
{
	auto_fd int socket = start_raw(*state, NULL);

	wire_ask(socket,
	         "{'id':1,'method':'initialize','params':{'capabilities':{'elicitation':{}}}}");
	wire_ask(socket, "{'id':2,'method':'tools/call','params':{'name':'bash','arguments':"
	                 "{'command':'touch a'}}}");
	assert_contains(
		wire_ask(socket, "{'method':'notifications/cancelled','params':{'requestId':2}}"),
		"notifications/cancelled");
	wire_send(socket, "{'id':1,'result':{'action':'accept'}}");
	assert_contains(wire_ask(socket, "{'id':3,'method':'ping'}"), "'id':3");
	assert_string_equal(in_last_record(*state, "outcome"), "cancelled");
	assert_false(file_exists(*state, "a"));
}

static void a_modern_approval_fits_only_the_same_call_and_only_once(void **state)
{
	auto_fd int socket = start_raw(*state, NULL);
	const char *asked =
		wire_ask(socket, "{'id':1,'method':'tools/call','params':{'name':'bash',"
	                         "'arguments':{'command':'touch a'}," MODERN "}}");
	static const char repeat[] =
		"{'id':2,'method':'tools/call','params':{'name':'bash','arguments':{'command':'%s'},"
		"'requestState':'%.12s','inputResponses':{'approval':{'action':'accept'}}," MODERN
		"}}";

	assert_contains(asked, "'resultType':'input_required'");

	const char *handle = strstr(asked, "'requestState':'") + strlen("'requestState':'");

	assert_contains(wire_ask(socket, format(repeat, "touch b", handle)), "'code':-32602");
	assert_contains(wire_ask(socket, format(repeat, "touch a", handle)), "'isError':false");
	assert_contains(wire_ask(socket, format(repeat, "touch a", handle)), "'code':-32602");
	assert_string_equal(host_shell(*state, "ls"), "a\n");
}

static void arguments_that_a_question_could_not_show_do_not_run(void **state)
{
	g_autoptr(Client) client = start(*state, "accept");

	assert_fails(call_tool(client, "bash", "s", "{\"command\": \"touch a\"}"),
	             "wrong arguments: 'arguments' must be an object");
	assert_null(client->question);
	assert_false(file_exists(*state, "a"));
}

static void the_form_has_a_field_that_only_a_yes_fills_in(void **state)
{
	static const char *const rows[][2] = {
		{ ",'content':{'approve':false}", "The user declined it" },
		{ ",'content':{'approve':'true'}", "The user declined it" },
		{ ",'content':{'approve':true}", "'isError':false" },
		{ "",
		  "'isError':false" }, /* from a client that knows only the form without fields */
	};
	auto_fd int fd = start_raw(*state, NULL);

	wire_ask(fd, "{'id':1,'method':'initialize','params':{'capabilities':{'elicitation':{}}}}");
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		const char *question = wire_ask(
			fd,
			"{'id':2,'method':'tools/call','params':{'name':'bash','arguments':{'command':'touch a'}}}");

		assert_contains(question, "'properties':{'approve':{'type':'boolean'");
		assert_contains(question, "'required':['approve']");
		assert_false(i < 3 && file_exists(*state, "a"));
		assert_contains(wire_ask(fd, format("{'id':%zu,'result':{'action':'accept'%s}}",
		                                    i + 1, rows[i][0])),
		                rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_approval_covers_that_one_call_and_is_audited),
		scratch_test(no_approval_lifts_a_denial),
		scratch_test(with_nobody_to_ask_it_says_how_to_permit),
		scratch_test(the_timeout_starts_after_the_approval),
		scratch_test(cancelling_withdraws_the_question),
		scratch_test(a_modern_approval_fits_only_the_same_call_and_only_once),
		scratch_test(arguments_that_a_question_could_not_show_do_not_run),
		scratch_test(the_form_has_a_field_that_only_a_yes_fills_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
