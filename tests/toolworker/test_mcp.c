#include <signal.h>
#include <sys/stat.h>

#include "common/socket.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"
#include "tests/support/wire.h"

#define REQUEST(id, method, params) \
	"{'jsonrpc':'2.0','id':" id ",'method':'" method "','params':" params "}"
#define MODERN(version) \
	"'_meta':{'io.modelcontextprotocol/protocolVersion':'" version "'," \
	"'io.modelcontextprotocol/clientCapabilities':{}}"

static pid_t serve(Scratch *scratch, const char *option)
{
	return start_program(scratch,
	                     WORDS(PROGRAM("toolworker"), "--workspace", scratch->workspace,
	                           "--listen", scratch_path(scratch, "../sock"), "-o",
	                           option ?: "jail.read="),
	                     NULL);
}

static Client *join(Scratch *scratch)
{
	return client_connect(scratch_path(scratch, "../sock"), NULL);
}

static void a_legacy_client_gets_its_own_revision_or_our_newest(void **state)
{
	auto_fd int socket = wire_start(*state, NULL, NULL);

	assert_contains(
		wire_ask(socket, REQUEST("0", "initialize", "{'protocolVersion':'2024-11-05'}")),
		"'protocolVersion':'2024-11-05'");
	assert_contains(wire_ask(socket, REQUEST("1", "initialize", "{'protocolVersion':'1999'}")),
	                "'protocolVersion':'2025-11-25'");
	assert_string_equal(wire_ask(socket, REQUEST("'a'", "ping", "{}")),
	                    "{'jsonrpc':'2.0','id':'a','result':{}}\n");
	assert_lacks(wire_ask(socket, REQUEST("2", "tools/list", "null")), "resultType");
}

static void a_modern_client_needs_no_handshake(void **state)
{
	auto_fd int socket = wire_start(*state, NULL, NULL);
	const char *called =
		wire_ask(socket, REQUEST("1", "tools/call",
	                                 "{'name':'bash','arguments':{'command':'echo hi'}," MODERN(
						 "2026-07-28") "}"));

	assert_contains(called, "'text':'hi\\n'");
	assert_contains(called, "'resultType':'complete'");
	assert_contains(
		wire_ask(socket, REQUEST("2", "server/discover", "{" MODERN("2026-07-28") "}")),
		"'supportedVersions':['2026-07-28','2025-11-25'");
	assert_contains(wire_ask(socket, REQUEST("3", "tools/list", "{" MODERN("2026-07-28") "}")),
	                "'ttlMs':0");
	assert_contains(wire_ask(socket, REQUEST("4", "tools/list", "{" MODERN("2099-01-01") "}")),
	                "'code':-32022");
}

static void bad_messages_are_answered_and_the_next_is_served(void **state)
{
	auto_fd int socket = wire_start(*state, NULL, NULL);
	static const char *const rows[][2] = {
		{ "nonsense", "'id':null,'error':{'code':-32700" },
		{ "[]", "'id':null,'error':{'code':-32600" },
		{ REQUEST("1", "nope", "{}"), "'id':1,'error':{'code':-32601" },
		{ REQUEST("2", "tools/call", "{}"), "'id':2,'error':{'code':-32602" },
		{ REQUEST("3", "tools/call", "{'name':'nope'}"),
		  "'code':-32602,'message':'Error: Unknown tool 'nope'. Available: [bash, read_file," },
		{ REQUEST("4", "tools/call", "{'name':'\\ud800'}"), "'id':4,'error'" },
		{ REQUEST("'x'", "tools/call", "{'n':99999999999999999999}"), "'id':'x','error'" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_contains(wire_ask(socket, rows[i][0]), rows[i][1]);

	const char *huge = until_teardown(g_strnfill(17 << 20, 'x'));
	const char *refusal = wire_ask(socket, format(REQUEST("5", "ping", "{'a':'%s'}"), huge));

	assert_contains(refusal, "'id':5");
	assert_contains(refusal, "over 16 MiB");
	assert_contains(wire_ask(socket, REQUEST("6", "ping", "{}")), "'result':{}");
}

static void calls_finish_after_the_input_ends(void **state)
{
	const char *out = host_shell(
		*state,
		"echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":"
		"{\"name\":\"bash\",\"arguments\":{\"command\":\"sleep 0.1; echo late\"}}}' |"
		"'" PROGRAM("toolworker") "' --stdio --workspace .");

	assert_contains(out, "\"text\":\"late\\n\"");
}

static void calls_and_connections_run_at_once(void **state)
{
	pid_t server = serve(*state, NULL);
	g_autoptr(Client) first = join(*state), second = join(*state);
	Result *waiting = begin_call(
		first, "bash",
		json_pack("{s:s}", "command", "until [ -e a -a -e b ]; do sleep 0.01; done"));
	struct stat status;

	assert_succeeds(bash(first, "touch a $TMPDIR/mine"), "");
	assert_false(waiting->done);
	assert_succeeds(bash(second, "touch b; [ ! -e $TMPDIR/mine ]"), "");
	assert_succeeds(await(first, waiting), "");
	assert_return_code(stat(scratch_path(*state, "../sock"), &status), errno);
	assert_int_equal(status.st_mode & ALLPERMS, 0600);
	assert_int_equal(stop_program(server, SIGTERM), 0);
	assert_false(file_exists(*state, "../sock"));
}

static void a_cancelled_call_ends_its_processes_and_gets_no_reply(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result =
		begin_call(client, "bash",
	                   json_pack("{s:s}", "command",
	                             "setsid sleep 99 & echo $! >pid; touch up; sleep 99"));

	assert_eventually(file_exists(*state, "up"));
	rpc_notify(client->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", result->id));
	assert_succeeds(bash(client, "while kill -0 $(<pid); do sleep 0.01; done"), "");
	assert_eventually(strstr(host_shell(*state, "cat ~/.local/state/agentd/audit/*"),
	                         "\"outcome\":\"cancelled\""));
	assert_succeeds(bash(client, "true"), "");
	assert_false(result->done);
}

static void nothing_outlives_a_killed_launcher(void **state)
{
	Client *client = client_start(*state, NULL);

	assert_succeeds(bash(client, "setsid sleep 99 &"), "");

	g_autoptr(GArray) processes = descendants_of(client->server);

	assert_true(processes->len >= 4);
	stop_program(client->server, SIGKILL);
	assert_eventually(!any_is_alive(processes));
	client->server = 0;
	client_free(client);
}

static void a_dead_jail_is_rebuilt_and_the_model_is_told(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	Result *result =
		begin_call(client, "bash", json_pack("{s:s}", "command", "touch up; sleep 99"));
	pid_t worker = 0;

	assert_eventually(file_exists(*state, "up"));
	for (size_t i = 0; !worker && child_of(client->server, i); i++)
		worker = child_of(child_of(client->server, i), 0);
	assert_true(worker > 0);
	assert_return_code(kill(worker, SIGKILL), errno);
	assert_fails(await(client, result), "the jail ended unexpectedly");
	assert_succeeds(bash(client, "echo again"), "again\n[The last jail ended.");
}

static void a_stop_lets_running_calls_end(void **state)
{
	pid_t server = serve(*state, NULL);
	g_autoptr(Client) client = join(*state);
	Result *result =
		begin_call(client, "bash",
	                   json_pack("{s:s}", "command",
	                             "touch up; until [ -e go ]; do sleep 0.01; done; echo done"));

	assert_eventually(file_exists(*state, "up"));
	kill(server, SIGTERM);
	assert_eventually(bash(client, "true")->is_error);
	assert_fails(bash(client, "true"), "the toolworker is stopping");
	put_file(*state, "go", "");
	assert_succeeds(await(client, result), "done");
	assert_int_equal(stop_program(server, 0), 0);
}

static const char *greeting_of_new_connection(Scratch *scratch)
{
	g_autoptr(Client) client = join(scratch);

	return format("%s", bash(client, "echo $GREETING")->text);
}

static void a_reload_reaches_new_connections_unless_it_is_bad(void **state)
{
	const char *path = "../home/.config/agentd/agentd.conf";
	const char *usual = file_text(*state, path) ?: "[jail]\n";

	put_file(*state, path, format("%senv=GREETING=one\n", usual));

	pid_t server = serve(*state, NULL);
	g_autoptr(Client) old = join(*state);

	put_file(*state, path, format("%senv=GREETING=two\n", usual));
	kill(server, SIGHUP);
	assert_eventually(strstr(greeting_of_new_connection(*state), "two"));
	assert_succeeds(bash(old, "echo $GREETING"), "one");
	put_file(*state, path, format("%senv=GREETING=three\nnonsense=1\n", usual));
	kill(server, SIGHUP);
	assert_contains(greeting_of_new_connection(*state), "two");
}

static void past_the_limits_the_refusal_names_them(void **state)
{
	serve(*state, "access.max_connections=1");

	g_autoptr(Client) client = join(*state);
	auto_fd int second = -1;
	Result *last = NULL;

	assert_true(socket_connect(scratch_path(*state, "../sock"), &second, NULL));
	assert_contains(wire_receive(second), "which is the limit (access.max_connections)");
	assert_succeeds(
		call_tool(client, "bash", "{s:s, s:b}", "command", "sleep 99", "background", 1),
		"job 1");
	for (int i = 0; i <= 256; i++)
		last = begin_call(client, "job_output",
		                  json_pack("{s:i, s:i}", "id", 1, "wait", 99));
	assert_fails(await(client, last), "256 calls are in flight");
}

static void bad_usage_is_status_2_and_one_sentence(void **state)
{
	static const char *const rows[][2] = {
		{ "--listen sock", "--workspace is required" },
		{ "--workspace .", "one of --stdio and --listen" },
		{ "--stdio --workspace missing", "No such file or directory" },
		{ "--stdio --workspace ~", "it is or contains the home folder" },
		{ "--stdio --workspace . --state-dir state", "which tools must not reach" },
		{ "--listen sock --workspace .", "which tools must not reach" },
		{ "--stdio --workspace . -o jail.write=~/.config", "which tools must not reach" },
		{ "--check -o jail.raed=/x", "the nearest known key is jail.read" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct run run =
			run_program(*state, WORDS("bash", "-c", format("\"$0\" %s", rows[i][0]),
		                                  PROGRAM("toolworker")));

		assert_int_equal(run.status, EXIT_USAGE);
		assert_contains(run.err, rows[i][1]);
	}
	assert_string_equal(host_shell(*state, "'" PROGRAM("toolworker") "' --check && ls -A"), "");
}

static void a_refusal_leaves_the_flags_of_stdout_alone(void **state)
{
	put_file(*state, "../state/audit", "not a folder");
	put_file(*state, "../out", "earlier\n");
	assert_contains(
		host_shell(
			*state,
			PROGRAM("toolworker") " --stdio --workspace . --state-dir ../state >>../out || cat ../out"),
		"earlier\n{\"jsonrpc\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_legacy_client_gets_its_own_revision_or_our_newest),
		scratch_test(a_modern_client_needs_no_handshake),
		scratch_test(bad_messages_are_answered_and_the_next_is_served),
		scratch_test(calls_finish_after_the_input_ends),
		scratch_test(calls_and_connections_run_at_once),
		scratch_test(a_cancelled_call_ends_its_processes_and_gets_no_reply),
		scratch_test(nothing_outlives_a_killed_launcher),
		scratch_test(a_dead_jail_is_rebuilt_and_the_model_is_told),
		scratch_test(a_stop_lets_running_calls_end),
		scratch_test(a_reload_reaches_new_connections_unless_it_is_bad),
		scratch_test(past_the_limits_the_refusal_names_them),
		scratch_test(bad_usage_is_status_2_and_one_sentence),
		scratch_test(a_refusal_leaves_the_flags_of_stdout_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
