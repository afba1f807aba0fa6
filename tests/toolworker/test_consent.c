/* Asking about hosts. The servers are the test's own, in a network namespace with no way out. */
#include "common/meta.h"
#include "tests/support/checkpoints.h"
#include "tests/support/island.h"
#include "tests/support/terminal.h"
#include "tests/support/wire.h"

static int port;

static const char *greet(const char *host)
{
	return format("head -1 </dev/tcp/%s/%d", host, port);
}

/* With `scope`, it says yes to every question; without, it leaves them open. */
static Client *start(Scratch *scratch, const char *scope, const char *option)
{
	pid_t server = 0;

	need_island();

	Client *client =
		client_open(wire_start(scratch, option ? WORDS("-o", option) : NULL, &server),
	                    json_pack("{s:{s:{}}}", "capabilities", "elicitation"));

	client->server = server;
	client->answer = scope ? "accept" : NULL;
	client->scope = scope;
	return client;
}

static Result *begin_bash(Client *client, const char *command)
{
	return begin_call(client, "bash", json_pack("{s:s}", "command", command));
}

/* The error, or "". */
static const char *change(Client *client, const char *key, const char *value)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *result G_GNUC_UNUSED =
		rpc_call(client->rpc, METHOD_NETWORK, json_pack("{s:s}", key, value), &error);

	return format("%s", error ? error->message : "");
}

static const char *audit_log(Scratch *scratch)
{
	return host_shell(scratch, "cat ~/.local/state/agentd/audit/*.jsonl");
}

static void once_lasts_for_the_call_and_the_next_scope_for_the_conversation(void **state)
{
	g_autoptr(Client) client = start(*state, SCOPE_ONCE, NULL);
	const char *twice = format("%s && %s", greet("one.test"), greet("one.test"));

	assert_succeeds(bash(client, twice), "greetings\ngreetings");
	assert_int_equal(client->questions, 1);
	assert_contains(json_get_text(client->question, "message"), format("one.test:%d?", port));
	client->scope = SCOPE_CONVERSATION;
	assert_succeeds(bash(client, twice), "greetings");
	assert_succeeds(bash(client, twice), "greetings");
	assert_int_equal(client->questions, 2);
	assert_contains(audit_log(*state),
	                format("\"subject\":\"one.test:%d\",\"scope\":\"conversation\"", port));

	g_autoptr(Client) other = client_start(*state, NULL);

	assert_fails(bash(other, twice), "is not in network.allow, and there is nobody to ask");
}

static void always_is_stored_listed_and_taken_back_at_once(void **state)
{
	g_autoptr(Client) client = start(*state, SCOPE_ALWAYS, NULL);
	g_autoptr(Client) other = client_start(*state, NULL);

	assert_succeeds(bash(client, greet("one.test")), "greetings");
	assert_succeeds(bash(other, greet("one.test")), "greetings");
	assert_contains(agentctl(*state, "hosts").out, format("one.test:%d  always", port));
	host_shell(*state, "mkdir ../other");
	assert_lacks(agentctl(*state, "--workspace", "../other", "hosts").out, "one.test");
	assert_exits(agentctl(*state, "hosts", "--forget", "one.test"), 0);
	assert_fails(bash(other, greet("one.test")), "not in network.allow");
	assert_contains(assert_exits(agentctl(*state, "hosts", "--forget", "one.test"), 1).err,
	                "is not among");

	const char *both =
		assert_exits(agentctl(*state, "hosts", "--allow", "a.test", "--allow", "b.test"), 0)
			.out;

	assert_contains(both, "a.test");
	assert_contains(both, "b.test");
	assert_contains(agentctl(*state, "hosts", "--forget", "a.test", "--forget", "b.test").out,
	                "No host is allowed");
}

static void the_stored_format_opens_and_a_damaged_file_is_named(void **state)
{
	g_autoptr(Client) client = start(*state, SCOPE_ALWAYS, NULL);
	const char *file = "$(echo ~/.local/state/agentd/hosts/*)/$(id -u).json";

	host_shell(*state, format("cp '" SOURCE_DIR "/tests/formats/hosts-1.json' %s", file));
	assert_contains(agentctl(*state, "hosts").out, "*.example.com");
	host_shell(*state, format("echo '{\"version\": 2}' >%s", file));
	assert_fails(bash(client, greet("one.test")), ".json is damaged");
	assert_contains(host_shell(*state, format("cat %s", file)), "\"version\": 2");
}

static void no_is_remembered_and_the_name_is_never_resolved(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);

	island_was_queried();
	client->answer = "decline";
	assert_fails(bash(client, greet("unknown.test")), "the user declined it");
	assert_fails(bash(client, greet("unknown.test")), "Connection refused");
	assert_int_equal(client->questions, 1);
	assert_false(island_was_queried());
	assert_string_equal(change(client, "allow", format("unknown.test:%d", port)), "");
	assert_fails(bash(client, greet("unknown.test")), "cannot resolve unknown.test");
	assert_true(island_was_queried());
}

static void while_one_waits_others_go_on_and_its_timeout_stops(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, format("network.allow=two.test:%d", port));

	assert_succeeds(bash(client, greet("two.test")), "greetings"); /* so that all is running */

	Result *waiting =
		begin_call(client, "bash",
	                   json_pack("{s:s, s:i}", "command", greet("one.test"), "timeout", 2));

	client_await(client, client->questions == 1);
	/* Past the timeout, which is the point. */
	assert_succeeds(bash(client, format("sleep 2.1; %s", greet("two.test"))), "greetings");
	assert_false(waiting->done);
	client_answer(client, "accept", SCOPE_ONCE);
	assert_succeeds(await(client, waiting), "greetings");
	assert_fails(
		call_tool(client, "bash", "{s:s, s:f}", "command", "sleep 60", "timeout", 0.05),
		"TimeoutError");
}

static void an_answer_counts_though_the_program_has_given_up(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);
	Result *first = begin_bash(
		client, format("%s & until [ -e asked ]; do sleep 0.01; done; kill $!; wait",
	                       greet("one.test")));

	client_await(client, client->questions == 1);
	put_file(*state, "asked", "");
	assert_succeeds(bash(client, "while pgrep -f 'until \\[' >/dev/null; do sleep 0.01; done"),
	                "");
	assert_false(first->done);
	client_answer(client, "accept", SCOPE_CONVERSATION);
	await(client, first);
	assert_succeeds(bash(client, greet("one.test")), "greetings");
	assert_int_equal(client->questions, 1);
}

static void an_edit_while_a_question_outlasts_its_command_is_the_users(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);
	Result *call = begin_bash(
		client,
		format("%s & until [ -e asked ]; do sleep 0.01; done; kill $!; wait; touch made",
	               greet("one.test")));

	client_await(client, client->questions == 1);
	put_file(*state, "asked", "");
	assert_eventually(strstr(request(client, METHOD_CHANGES, "{}"), "made"));
	put_file(*state, ".envrc", "the user's");
	assert_false(call->done);
	client_answer(client, "decline", NULL);
	assert_contains(await(client, call)->text, "[changed 2 files: A asked, A made]");
	assert_true(file_exists(*state, ".envrc"));
}

static void a_flood_of_names_makes_one_question(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);

	client->answer = "decline";
	assert_succeeds(
		bash(client,
	             format("for i in {1..300}; do : </dev/tcp/n$i.test/%d; done 2>&1 | grep -c 'connect: .*refused'",
	                    port)),
		"300");
	assert_int_equal(client->questions, 1);

	client->answer = NULL;

	Result *flood = begin_bash(
		client,
		format("for i in {1..30}; do { : </dev/tcp/m$i.test/%d || touch refused; } 2>/dev/null & done; wait",
	               port));

	client_await(client, client->questions == 2 && file_exists(*state, "refused"));
	client_answer(client, "accept", SCOPE_ONCE);
	assert_contains(await(client, flood)->text, "too many connections wait for the user");
	assert_int_equal(client->questions, 2);
}

static void nobody_is_asked_about_a_private_address(void **state)
{
	g_autoptr(Client) client = start(*state, SCOPE_CONVERSATION, NULL);

	for (const char *const *host = WORDS(ISLAND_PRIVATE, ISLAND_LINK_LOCAL); *host; host++)
		assert_fails(bash(client, greet(*host)), "nobody is asked about a private address");
	assert_int_equal(client->questions, 0);
	assert_fails(bash(client, greet("inner.test")), "inner.test resolves to a private address");
	assert_string_equal(change(client, "allow", format(ISLAND_PRIVATE ":%d", port)), "");
	assert_succeeds(bash(client, greet("inner.test")), "greetings");
	assert_contains(change(client, "allow", "localhost:80"), "network.host_ports");
	assert_contains(change(client, "allow", "https://one.test/"), "is not HOST");
}

static void only_a_person_who_fills_in_the_form_opens_the_network(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);

	client->answer = "accept";
	assert_fails(bash(client, greet("one.test")), "nobody answered");
	assert_contains(assert_exits(agentctl(*state, "--yes", "call", "bash",
	                                      format("command=%s", greet("one.test"))),
	                             1)
	                        .out,
	                "--yes never opens the network");
	script_model(*state, format(RUNS("%s"), greet("one.test")), SAYS("Done."));
	assert_contains(agentctl(*state, "--yes", "ask", "--json", "go").out,
	                "--yes never opens the network");
	assert_lacks(audit_log(*state), "\"address\"");
}

static void with_asking_off_nothing_can_be_added(void **state)
{
	g_autoptr(Client) client = start(*state, SCOPE_ONCE, "network.ask=false");

	assert_fails(bash(client, greet("one.test")), "The jail has no network");
	assert_contains(change(client, "allow", "one.test"), "network.ask is false");
	assert_contains(change(client, "publish", "8000"), "network.ask is false");
	assert_int_equal(client->questions, 0);
}

static void a_cancelled_call_takes_its_question_back(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);
	Result *waiting = begin_bash(client, format("%s; sleep 99", greet("one.test")));

	client_await(client, client->questions == 1);
	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", waiting->id));
	client_answer(client, "accept", SCOPE_ALWAYS);
	client_await(client, strstr(audit_log(*state), "\"cancelled\""));
	client->answer = "decline";
	assert_fails(bash(client, greet("one.test")), "the user declined it");
}

static void a_modern_client_is_asked_in_the_reply_to_its_call(void **state)
{
	static const char call[] =
		"{'id':1,'method':'tools/call','params':{'name':'bash','arguments':{'command':'%s'},%s"
		"'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28',"
		"'io.modelcontextprotocol/clientCapabilities':{'elicitation':{}}}}}";

	need_island();

	auto_fd int socket = wire_start(*state, NULL, NULL);
	const char *command = format("%s; %s", greet("one.test"), greet("two.test"));
	const char *reply = wire_ask(socket, format(call, command, ""));

	for (const char *const *host = WORDS("one.test", "two.test"); *host; host++) {
		assert_contains(reply, format("connect to %s", *host));
		reply = wire_ask(
			socket,
			format(call, command,
		               format("%.29s,'inputResponses':{'approval':{'action':'accept','content':{'approve':true}}},",
		                      strstr(reply, "'requestState'"))));
	}
	assert_contains(reply, "greetings\\ngreetings");
}

static void the_chat_asks_and_allow_grants_ahead_of_time(void **state)
{
	need_island();
	script_model(*state, format(RUNS("%s >one"), greet("one.test")), SAYS("First."),
	             format(RUNS("%s >two"), greet("two.test")), SAYS("Second."));

	g_autoptr(Terminal) terminal = terminal_start(*state, 120, WORDS(PROGRAM("agentctl")));

	terminal_expect_last(terminal, "\n>");
	terminal_type(terminal, "go\r");
	terminal_expect_last(terminal, "[N]o:");
	assert_contains(terminal_screen(terminal), format("connect to one.test:%d?", port));
	terminal_type(terminal, "a\r");
	terminal_expect_last(terminal, "First.\n\n>");
	terminal_type(terminal, format("/allow two.test:%d\r", port));
	terminal_expect_last(terminal, format("two.test:%d  in this conversation\n\n>", port));
	terminal_type(terminal, "go\r");
	terminal_expect_last(terminal, "Second.\n\n>");
	assert_string_equal(host_shell(*state, "cat one two"), "greetings\ngreetings\n");
	assert_contains(agentctl(*state, "hosts").out, "one.test");
	assert_lacks(agentctl(*state, "hosts").out, "two.test");
	terminal_type(terminal, "/publish 8123\r");
	terminal_expect_last(terminal,
	                     "http://localhost:8123/ leads to the jail's port 8123.\n\n>");
	terminal_type(terminal, CTRL_D);
	assert_int_equal(terminal_finish(terminal), 0);
}

static void a_host_that_is_tried_again_and_again_is_asked_about(void **state)
{
	g_autoptr(Client) client = start(*state, NULL, NULL);

	client->answer = "decline";
	bash(client,
	     format(": </dev/tcp/one.test/%d; for i in {1..26}; do : </dev/tcp/two.test/%d; sleep 0.5; done",
	            port, port));
	assert_int_equal(client->questions, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(once_lasts_for_the_call_and_the_next_scope_for_the_conversation),
		scratch_test(always_is_stored_listed_and_taken_back_at_once),
		scratch_test(the_stored_format_opens_and_a_damaged_file_is_named),
		scratch_test(no_is_remembered_and_the_name_is_never_resolved),
		scratch_test(while_one_waits_others_go_on_and_its_timeout_stops),
		scratch_test(an_answer_counts_though_the_program_has_given_up),
		scratch_test(an_edit_while_a_question_outlasts_its_command_is_the_users),
		scratch_test(a_flood_of_names_makes_one_question),
		scratch_test(nobody_is_asked_about_a_private_address),
		scratch_test(only_a_person_who_fills_in_the_form_opens_the_network),
		scratch_test(with_asking_off_nothing_can_be_added),
		scratch_test(a_cancelled_call_takes_its_question_back),
		scratch_test(a_modern_client_is_asked_in_the_reply_to_its_call),
		scratch_test(the_chat_asks_and_allow_grants_ahead_of_time),
		scratch_test(a_host_that_is_tried_again_and_again_is_asked_about),
	};

	island_enter();
	port = island_greeter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
