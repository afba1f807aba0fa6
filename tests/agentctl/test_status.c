/* status and stop, and the choice among a running agentd's workspaces. */
#include <signal.h>

#include "common/socket.h"
#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"

#define WAITS "touch began; until [ -e go ]; do sleep 0.01; done; echo ended"
#define service(scratch, ...) \
	agentctl(scratch, "--socket", socket_of(scratch, "../agentd"), __VA_ARGS__)

static const char *socket_of(Scratch *scratch, const char *name)
{
	return format("%s/run/%s.sock", scratch->root, name);
}

static bool listens(const char *address)
{
	auto_fd int fd = -1;

	return socket_connect(address, &fd, NULL);
}

static pid_t serve(Scratch *scratch, const char *name, const char *folder)
{
	g_mkdir_with_parents(format("%s/run", scratch->root), 0700);
	g_mkdir_with_parents(scratch_path(scratch, folder), 0700);

	pid_t pid = start_program(scratch,
	                          WORDS(PROGRAM("toolworker"), "--workspace", folder, "--listen",
	                                socket_of(scratch, name)),
	                          NULL);

	assert_eventually(listens(socket_of(scratch, name)));
	return pid;
}

static void start_agentd(Scratch *scratch)
{
	start_program(scratch,
	              WORDS(PROGRAM("agentd"), "--worker", format("%s/run", scratch->root),
	                    "--listen", socket_of(scratch, "../agentd")),
	              NULL);
	assert_eventually(listens(socket_of(scratch, "../agentd")));
}

/* The id in the first row of that kind; empty if there is none. */
static const char *id_of(Scratch *scratch, const char *kind)
{
	const char *table = assert_exits(service(scratch, "status"), EXIT_DONE).out;
	g_auto(GStrv) parts =
		g_regex_split_simple(format("\n([0-9a-f]{12}) +%s ", kind), table, 0, 0);

	return format("%s", parts[1] ?: "");
}

static Client *connect_to_new_service(Scratch *scratch)
{
	serve(scratch, "main", ".");
	script_model(scratch, RUNS(WAITS), SAYS("Went on."));
	start_agentd(scratch);
	return client_connect(socket_of(scratch, "main"), NULL);
}

static void a_call_is_listed_and_stopped_and_its_connection_lasts(void **state)
{
	g_autoptr(Client) client = connect_to_new_service(*state);
	Result *result =
		begin_call(client, "bash", json_pack("{s:s}", "command", WAITS " # \033[2J"));

	assert_succeeds(bash(client, "until [ -e began ]; do sleep 0.01; done"), "");
	assert_contains(service(*state, "status").out, "bash " WAITS " # \\x1b[2J");
	assert_contains(service(*state, "status", "--json").out, "\"tool\":\"bash\"");
	assert_contains(service(*state, "status", "--metrics").out,
	                format("agentd_calls{workspace=\"%s\",user=\"%s\"} 1\n",
	                       ((Scratch *)*state)->workspace, g_get_user_name()));
	/* Even a toolworker of its own can tell, from the log's folder. */
	assert_contains(agentctl(*state, "audit", "--outcome", "running").out, "touch began");
	assert_lacks(agentctl(*state, "audit", "--outcome", "running", "--json").out, "open");

	const char *id = id_of(*state, "call");

	assert_contains(assert_exits(service(*state, "stop", id), EXIT_DONE).out, id);
	assert_fails(await(client, result), format("stopped by %s", g_get_user_name()));
	assert_succeeds(bash(client, "echo served"), "served");
	assert_contains(agentctl(*state, "audit", "--outcome", "cancelled").out, "[stopped by ");
	assert_contains(agentctl(*state, "audit").out, "(stop)");
	assert_contains(assert_exits(service(*state, "stop", id), EXIT_FAILED).err,
	                "nothing that you");
	assert_exits(service(*state, "stop"), EXIT_USAGE);
	assert_exits(service(*state, "stop", id, "--user", "root"), EXIT_USAGE);
}

static void the_asker_is_not_listed(void **state)
{
	const char *socket = format("--socket=%s", socket_of(*state, "main"));

	serve(*state, "main", ".");
	assert_eventually(strstr(agentctl(*state, socket, "status").out, ": 0 connections"));
	assert_eventually(agentctl(*state, socket, "stop", "--user", g_get_user_name()).status ==
	                  EXIT_FAILED);
}

static void a_job_is_listed_and_stopped_and_the_model_is_told(void **state)
{
	g_autoptr(Client) client = connect_to_new_service(*state);
	const char *sleeper = format("sleep 99.%d", getpid());

	assert_succeeds(bash(client, format("%s &", sleeper)), "");
	assert_succeeds(
		call_tool(client, "bash", "{s:s, s:b}", "command", WAITS, "background", true),
		"Started job");
	assert_exits(service(*state, "stop", id_of(*state, "job")), EXIT_DONE);
	assert_eventually(!strstr(service(*state, "status").out, sleeper));
	assert_int_equal(count_processes(sleeper + strlen("sleep ")), 0);
	assert_succeeds(bash(client, "true"), "What this left running was stopped by");

	assert_contains(service(*state, "status").out, WAITS);
	put_file(*state, "go", "");
	assert_eventually(!*id_of(*state, "job"));
}

static void stopping_a_user_ends_their_turn(void **state)
{
	client_free(connect_to_new_service(*state));

	pid_t asker = start_program(*state,
	                            WORDS("sh", "-c",
	                                  "\"$0\" --socket \"$1\" ask Go </dev/null >../said 2>&1",
	                                  PROGRAM("agentctl"), socket_of(*state, "../agentd")),
	                            NULL);

	assert_eventually(file_exists(*state, "began"));
	assert_exits(service(*state, "stop", "--user", "somebody-else"), EXIT_FAILED);
	assert_exits(service(*state, "stop", "--user", g_get_user_name()), EXIT_DONE);
	assert_int_not_equal(stop_program(asker, 0), EXIT_DONE);
	assert_contains(file_text(*state, "../said"), "stopped by");
	assert_lacks(file_text(*state, "../said"), "Went on.");
	assert_contains(service(*state, "status", "--metrics").out, "agentd_turns_today{");
}

static void no_command_runs_elsewhere_while_a_workspace_is_down(void **state)
{
	Scratch *scratch = *state;

	put_file(scratch, "../other/notes.txt", "");
	serve(scratch, "a-other", "../other");

	pid_t web = serve(scratch, "web", ".");

	script_model(scratch, RUNS("rm notes.txt"), SAYS("Done."));
	start_agentd(scratch);
	assert_contains(service(scratch, "call", "bash", "command=pwd").out, scratch->workspace);
	stop_program(web, SIGKILL); /* which leaves its socket */
	assert_contains(
		assert_exits(service(scratch, "call", "bash", "command=rm notes.txt"), EXIT_FAILED)
			.err,
		"web.sock");
	assert_contains(assert_exits(service(scratch, "ask", "Go"), EXIT_FAILED).err, "web.sock");
	/* Nobody knows that it is not a folder inside the other. */
	assert_contains(
		assert_exits(service(scratch, "--workspace=../other/inner", "tools"), EXIT_FAILED)
			.err,
		"a workspace that may hold");
	assert_contains(assert_exits(service(scratch, "status"), EXIT_FAILED).err,
	                "web.sock is down");
	assert_contains(service(scratch, "status", "--metrics").out, "web.sock\"} 0\n");
	assert_contains(service(scratch, "--workspace=a-other", "call", "bash", "command=ls").out,
	                "notes.txt");
}

static void a_name_that_is_also_a_folder_elsewhere_is_refused(void **state)
{
	serve(*state, "main", ".");
	serve(*state, "web", "../web");
	script_model(*state, SAYS("Unused."));
	start_agentd(*state);
	assert_contains(service(*state, "--workspace=web", "call", "bash", "command=pwd").out,
	                "/web\n");
	put_file(*state, "web/index.html", "");
	assert_contains(assert_exits(service(*state, "--workspace=web", "tools"), EXIT_USAGE).err,
	                "both a workspace and a folder");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_call_is_listed_and_stopped_and_its_connection_lasts),
		scratch_test(the_asker_is_not_listed),
		scratch_test(a_job_is_listed_and_stopped_and_the_model_is_told),
		scratch_test(stopping_a_user_ends_their_turn),
		scratch_test(no_command_runs_elsewhere_while_a_workspace_is_down),
		scratch_test(a_name_that_is_also_a_folder_elsewhere_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
