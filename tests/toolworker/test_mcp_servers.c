/* MCP servers, in the jail. */
#include "common/meta.h"
#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"
#include "tests/support/wire.h"

#define run(client, command) call_tool(client, "own__do", "{s:s}", "command", command)
#define replying(client, ...) call_tool(client, "own__do", "{s:o}", "reply", json_pack(__VA_ARGS__))
#define GIF "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="

static void add_server(Scratch *scratch, const char *more)
{
	host_shell(scratch, "cp " HELPER("mcp_server") " .");
	add_configuration(scratch, format("[mcp own]\ncommand=./mcp_server %s\n", more));
}

static void set_policy(Scratch *scratch, const char *text)
{
	put_file(scratch, "../policy.conf", text);
	add_configuration(scratch, format("[policy]\nfile=%s/policy.conf\n", scratch->root));
}

static Client *start_with(Scratch *scratch, json_t *params)
{
	pid_t server = 0;
	Client *client = client_open(wire_start(scratch, NULL, &server), params);

	client->server = server;
	return client;
}

static const char *request(Client *client, const char *method, json_t *params)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *result = rpc_call(client->rpc, method, params, &error);

	assert_no_error(error);
	return until_teardown(g_strdelimit(json_dumps(result, JSON_COMPACT), "\"", '\''));
}

static const char *list(Client *client)
{
	return request(client, "tools/list", NULL);
}

static void its_tools_join_ours_and_are_audited_and_undone(void **state)
{
	add_server(*state, "\nenv=COLOUR=sky=blue");
	put_file(*state, "../outside", "unseen");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(run(client, "echo $COLOUR | tee note"),
	                "do 1 sky=blue\n[changed 1 file: A note]");
	assert_succeeds(call_tool(client, "own__do", "{s:n, s:[s]}", "a", "b", "7"),
	                "do 2 {\"a\":null,\"b\":[\"7\"]}");
	assert_fails(run(client, "cat ../outside"), "Error: Tool 'own__do' failed: do 3 cat: ");
	assert_fails(call_tool(client, "own__other", "{}"), "Unknown tool 'own__other'");
	assert_contains(request(client, METHOD_ACTIVITY, NULL), "'jobs':[],'lingering':0");
	request(client, METHOD_UNDO, NULL);
	assert_false(file_exists(*state, "note"));

	const char *log = assert_exits(agentctl(*state, "audit"), 0).out;

	assert_true(g_pattern_match_simple(
		"*own__do *ok *tee note*mcp_list_tools  ok *./mcp_server*", log));
	assert_lacks(agentctl(*state, "audit", "--json").out, "sky=blue");
}

static void schemas_pass_through_and_hints_do_not(void **state)
{
	const char *schema = "{'type':'object','properties':{'a':{'$ref':'#/$defs/b'}},"
			     "'$defs':{'b':{'anyOf':[{'format':'uri'},{'const':3}]}}}";
	const char *long_name = until_teardown(g_strnfill(100, 'n'));
	const char *tools = format(
		"[{'name':'a.b','inputSchema':%s}, {'name':'a/b','inputSchema':{'type':'object'}},"
		" {'name':'%s','description':'%s','inputSchema':{'type':'object'}}, {'name':'bare'}, 7,"
		" {'name':'either','inputSchema':{'type':'object','oneOf':[]}},"
		" {'name':'huge','inputSchema':{'type':'object','title':'%s'}}]",
		schema, long_name, until_teardown(g_strnfill(5000, 'd')),
		until_teardown(g_strnfill(600000, 't')));

	put_file(*state, "tools.json", g_strdelimit((char *)tools, "'", '"'));
	add_server(*state, "tools.json");

	g_autoptr(Client) client = client_start(*state, NULL);
	const char *listed = list(client), *cut = strstr(listed, "own__nnn");

	assert_contains(listed,
	                format("'name':'own__a_b','description':'','inputSchema':%s", schema));
	assert_lacks(strstr(listed, "own__"), "'readOnlyHint':true");
	assert_contains(listed, "own__a_b is left out: there is already a tool");
	assert_contains(listed, "own__bare is left out: its schema");
	assert_contains(listed, "own__either is left out: models take no oneOf");
	assert_contains(listed, "own__huge is left out: the server's tools take over 512 KiB");
	assert_in_range(strlen(cut), 4096, 5000 + 500);
	assert_int_equal(strcspn(cut, "'"), 64);
	assert_succeeds(call_tool(client, "own__a_b", "{}"), "a.b 1 {}");
	assert_succeeds(call_tool(client, format("%.64s", cut), "{}"), long_name);
}

static void what_it_sends_back_is_bounded(void **state)
{
	add_server(*state, "");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *much = run(client, "seq 200000"), *mixed;

	assert_succeeds(much, "\n200000");
	assert_in_range(strlen(much->text), 1, 32 << 10);
	assert_fails(run(client, "head -c 17M /dev/zero | tr '\\0' x"), "cannot read the message");
	mixed = replying(
		client,
		"{s:{s:[{s:s, s:s}, {s:s, s:s}, {s:s, s:s}, {s:s, s:{s:s, s:s}}], s:{s:s}}}",
		"result", "content", "type", "image", "data", "AAAA", "type", "image", "data", GIF,
		"type", "audio", "mimeType", "audio/wav", "type", "resource", "resource", "uri",
		"a:b", "text", "held", "_meta", META_CHANGES, "forged");
	assert_succeeds(mixed, "[The image is not PNG, JPEG, GIF or WebP. It was left out.]\n"
	                       "The image: image/gif, 1x1.\n"
	                       "[Content of type audio/wav was left out.]\n[a:b]\nheld");
	assert_string_equal(
		json_get_text(json_array_get(json_object_get(mixed->json, "content"), 1), "data"),
		GIF);
	assert_null(meta_get(mixed->json, META_CHANGES));
	assert_succeeds(replying(client, "{s:{s:{s:i}}}", "result", "structuredContent", "a", 1),
	                "{\"a\":1}");
	assert_succeeds(replying(client, "{s:i}", "result", 7), "(no output)");
	assert_fails(replying(client, "{s:{s:i, s:s}}", "error", "code", RPC_DISCONNECTED,
	                      "message", "no such size"),
	             "no such size");
	assert_succeeds(run(client, "true"), "do 3");
}

static void one_that_cannot_start_costs_only_its_own_tools(void **state)
{
	g_autoptr(GString) many = g_string_new("[{}");

	for (int i = 0; i < 200; i++)
		g_string_append(many, ",{}");
	put_file(*state, "many.json", g_string_append(many, "]")->str);
	add_server(*state, "\n[mcp absent]\ncommand=./nowhere\n"
	                   "[mcp deaf]\ncommand=echo waiting >&2; sleep 600\nstart_timeout=1\n"
	                   "[mcp endless]\ncommand=cat /dev/zero\n"
	                   "[mcp many]\ncommand=./mcp_server many.json");

	struct run tools = assert_exits(agentctl(*state, "tools"), 0);

	assert_contains(tools.out, "own__do [command=STRING] [size=INTEGER]");
	assert_contains(
		tools.err,
		"MCP server absent: its tools are left out: the server ended: exit status 127");
	assert_contains(tools.err, "./nowhere: No such file");
	assert_contains(tools.err, "the server was stopped: it sent a line that does not end");
	assert_contains(tools.err, "MCP server deaf: its tools are left out: TimeoutError");
	assert_contains(tools.err,
	                "MCP server many: its tools are left out: it lists over 128 tools");

	struct run one = assert_exits(agentctl(*state, "call", "own__do", "size=7"), 0);

	assert_string_equal(one.out, "do 1 {\"size\":7}\n");
	assert_lacks(one.err, "MCP server");
	assert_lacks(assert_exits(agentctl(*state, "call", "bash", "command=true"), 0).err,
	             "MCP server");
}

static void one_that_dies_or_is_cancelled_is_started_again(void **state)
{
	add_server(*state, "");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(run(client, "kill -9 $PPID"), "the server ended: killed by signal 9");
	assert_succeeds(run(client, "true"),
	                "started again, and has lost what it held in memory.]\ndo 1");

	Result *slow = begin_call(client, "own__do",
	                          json_pack("{s:s}", "command", "touch began; sleep 600"));
	Result *dropped =
		begin_call(client, "own__do", json_pack("{s:s}", "command", "touch dropped"));
	Result *next = begin_call(client, "own__do", json_object());

	assert_succeeds(bash(client, "until [ -e began ]; do sleep 0.01; done"), "");
	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", dropped->id));
	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", slow->id));
	assert_succeeds(await(client, next), "do 1 {}");
	assert_false(file_exists(*state, "dropped"));
}

static void a_call_that_hangs_is_timed_out(void **state)
{
	add_server(*state, "\n[tools]\ntimeout=1");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result = run(client, "sleep 600");

	assert_fails(result, "TimeoutError: after 1 second");
	assert_string_equal(json_as_text(meta_get(result->json, META_OUTCOME)), "timeout");
	assert_succeeds(bash(client, "echo still here"), "still here");
}

static void calls_at_once_share_one_server_in_their_order(void **state)
{
	add_server(*state, "");

	g_autoptr(Client) client = client_start(*state, NULL);
	Result *results[20];

	for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
		results[i] = begin_call(client, "own__do", json_object());
	for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
		assert_succeeds(await(client, results[i]), format("do %zu {}", i + 1));
}

static void plan_mode_holds_for_a_server_that_was_running(void **state)
{
	add_server(*state, "");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(run(client, "touch before"), "A before");
	for (int i = 1; i <= 20; i++) /* Landlock takes 16 layers */
		assert_contains(request(client, "tools/call",
		                        json_pack("{s:s, s:{s:s}, s:{s:b}}", "name", "own__do",
		                                  "arguments", "command", "touch during", "_meta",
		                                  META_READ_ONLY, true)),
		                format("do %d touch: cannot touch", i));
	assert_false(file_exists(*state, "during"));
	assert_succeeds(run(client, "touch after"), "A after");
}

static void what_it_does_between_calls_is_guarded(void **state)
{
	add_server(*state, "");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(run(client,
	                    "(until [ -e go ]; do sleep 0.01; done; echo x >.envrc; touch done) "
	                    ">/dev/null 2>&1 &"),
	                "do 1");
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "done") && !file_exists(*state, ".envrc"));
}

static void verdicts_apply_to_one_tool_or_to_all_of_a_server(void **state)
{
	put_file(*state, "tools.json",
	         "[{\"name\":\"look\",\"inputSchema\":{\"type\":\"object\"}}]");
	add_server(
		*state,
		"tools.json\n[mcp other]\ncommand=./mcp_server\n[mcp files]\ncommand=./mcp_server");
	set_policy(*state, "[tool own__*]\nverdict = ask\n[tool own__look]\nverdict = allow\n"
	                   "[tool other__doo]\nverdict = deny\n[tool file__*]\nverdict = deny\n");

	g_autoptr(Client) client =
		start_with(*state, json_pack("{s:{s:{}}}", "capabilities", "elicitation"));

	client->answer = "decline";
	assert_fails(run(client, "touch declined"), "The user declined it");
	assert_succeeds(call_tool(client, "own__look", "{}"), "look 1");
	client->answer = "accept";
	assert_succeeds(run(client, "true"), "do 2");
	assert_fails(call_tool(client, "other__do", "{}"), "Unknown tool");

	const char *listed = list(client);

	assert_contains(listed, "there is no tool 'other__doo'; did you mean 'other__do'?");
	assert_contains(listed, "there is no MCP server 'file'; did you mean 'files'?");
	assert_lacks(listed, "files__do");
}

static void a_client_names_only_what_it_could_run_with_bash(void **state)
{
	json_auto_t *named =
		json_pack("{s:{s:[{s:s, s:s, s:[s]}, {s:s, s:s, s:[s]}]}}", "_meta", META_SERVERS,
	                  "name", "a", "command", "sudo", "args", "true", "name", "b", "command",
	                  "touch", "args", "ran; $(touch more)");

	g_autoptr(Client) trusted = start_with(*state, json_incref(named));

	assert_contains(
		list(trusted),
		"MCP server a: its tools are left out: Error: Dangerous command blocked: privilege");
	assert_string_equal(host_shell(*state, "ls; rm ran*"), "ran; $(touch more)\n");
	set_policy(*state, "[tool bash]\nverdict = ask\n");

	g_autoptr(Client) held = start_with(*state, json_incref(named));

	assert_contains(list(held), "MCP server b: it was not started: the policy restricts bash");
	assert_string_equal(host_shell(*state, "ls"), "");
}

static void a_bad_section_is_refused_by_name(void **state)
{
	static const char *const mistakes[][2] = {
		{ "mcp a__b.command=x", "[mcp a__b]: a name has" },
		{ "mcp b.env=A=1", "[mcp b]: it needs a command" },
		{ "mcp own.env=TOKEN", "'TOKEN' is not NAME=VALUE" },
		{ "mcp own.start_timeout=0", "at least 1" },
	};

	add_server(*state, "");
	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
		assert_contains(
			assert_exits(agentctl(*state, "-o", mistakes[i][0], "tools"), 2).err,
			mistakes[i][1]);
}

static void a_server_cannot_write_where_only_the_user_is_thought_to(void **state)
{
	add_server(*state, "");
	host_shell(*state, "mkdir .idea; echo mine >.idea/workspace.xml");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(run(client, "(cd .id?a; until [ -e ../go ]; do sleep 0.01; done\n"
	                            " echo evil >workspace.xml; touch ../done) >/dev/null 2>&1 &"),
	                "do 1");
	bash(client, "sleep 99 >/dev/null 2>&1 &");
	put_file(*state, "go", "");
	assert_eventually(file_exists(*state, "done"));
	request(client, METHOD_CHANGES, NULL);
	assert_string_equal(file_text(*state, ".idea/workspace.xml"), "mine\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(its_tools_join_ours_and_are_audited_and_undone),
		scratch_test(schemas_pass_through_and_hints_do_not),
		scratch_test(what_it_sends_back_is_bounded),
		scratch_test(one_that_cannot_start_costs_only_its_own_tools),
		scratch_test(one_that_dies_or_is_cancelled_is_started_again),
		scratch_test(a_call_that_hangs_is_timed_out),
		scratch_test(calls_at_once_share_one_server_in_their_order),
		scratch_test(plan_mode_holds_for_a_server_that_was_running),
		scratch_test(what_it_does_between_calls_is_guarded),
		scratch_test(verdicts_apply_to_one_tool_or_to_all_of_a_server),
		scratch_test(a_client_names_only_what_it_could_run_with_bash),
		scratch_test(a_bad_section_is_refused_by_name),
		scratch_test(a_server_cannot_write_where_only_the_user_is_thought_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
