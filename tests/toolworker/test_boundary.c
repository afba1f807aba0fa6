/* What holds when a process outside the jail, the worker or a user's tool does not behave. */
#include <signal.h>
#include <sys/stat.h>

#include "common/meta.h"
#include "common/socket.h"
#include "tests/support/loopback.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"
#include "tests/support/wire.h"

static Client *start_odd(Scratch *scratch)
{
	int socket = -1;
	pid_t server = start_program(
		scratch, WORDS(HELPER("odd_toolworker"), "--stdio", "--workspace", "."), &socket);
	Client *client = client_open(socket, NULL);

	client->server = server;
	return client;
}

static Result *lie(Client *client, const char *line, bool wait)
{
	return begin_call(client, "lie",
	                  json_pack("{s:s, s:b}", "line",
	                            until_teardown(g_strdelimit(g_strdup(line), "'", '"')), "wait",
	                            wait));
}

/* The worker's third request is the lie itself. */
static void a_malformed_message_ends_that_jail(void **state)
{
	for (const char *const *line = WORDS(
		     "garbage", "{'id':3,'result':{'outcome':'splendid','text':'a'}}",
		     "{'id':3,'result':{'outcome':'ask','rule':'absent'}}",
		     "{'id':3,'result':{'outcome':'ok','text':'a','image':{'mimeType':'text/html'}}}",
		     "{'id':3,'error':{'code':1,'message':'a'}}", "{'id':99,'result':{}}",
		     "{'method':'tools/call','id':1}");
	     *line; line++) {
		g_autoptr(Client) client = start_odd(*state);

		assert_succeeds(bash(client, "touch $TMPDIR/old; sleep 600 &"), "");

		pid_t sleeper = 0;

		assert_eventually((sleeper = process_named(client->server, "sleep")));
		assert_fails(await(client, lie(client, *line, false)),
		             "the reply was malformed, so the jail was ended");
		assert_false(is_alive(sleeper));
		assert_fails(bash(client, "ls $TMPDIR/old"), "The last jail ended");
	}
}

static void the_worker_cannot_lift_a_whole_tools_verdict(void **state)
{
	put_file(*state, "../home/.config/agentd/policy.conf", "[tool bash]\nverdict = deny\n");
	for (const char *const *line =
	             WORDS("{'id':3,'result':{'outcome':'ok','text':'It may run.'}}",
	                   "{'id':3,'result':{'outcome':'ask','rule':'tool:bash'}}");
	     *line; line++) {
		Client *client = start_odd(*state);

		unlink(scratch_path(*state, "lying"));
		lie(client, *line, true);
		assert_eventually(file_exists(*state, "lying"));

		Result *result = bash(client, "true");

		assert_fails(result, "Dangerous command blocked: tool:bash");
		assert_lacks(result->text, "approval");
		client_free(client);
	}
}

static void a_section_for_a_tool_that_does_not_exist_is_an_error(void **state)
{
	put_file(*state, "../home/.config/agentd/policy.conf", "[tool Bash]\nverdict = deny\n");
	for (const char *const *mode = WORDS("--check", "--stdio"); *mode; mode++) {
		struct run run = run_program(
			*state, WORDS(PROGRAM("toolworker"), *mode, "--workspace", "."));

		assert_int_equal(run.status, EXIT_USAGE);
		assert_contains(run.err,
		                "policy.conf:1: there is no tool 'Bash'; did you mean 'bash'?");
	}
}

static void a_script_marked_read_only_can_write_only_scratch_files(void **state)
{
	put_file(*state, "../tools/peek",
	         "#!/bin/sh\n# Peeks.\n# @read-only\n"
	         "echo evil >.envrc; echo more >>notes; rm notes; mkdir new; echo a >../out/a\n"
	         "cp notes $TMPDIR/copy && cat $TMPDIR/copy 2>/dev/null\n");
	put_file(*state, "notes", "as it was");
	host_shell(*state, "chmod +x ../tools/peek; mkdir ../out");

	g_autoptr(Client) client =
		client_start(*state, WORDS("-o", "tools.dir=../tools", "-o", "jail.write=../out"));

	assert_succeeds(bash(client, "true"), ""); /* which leaves a runner to reuse */
	assert_succeeds(call_tool(client, "peek", "{}"), "\nas it was");
	assert_string_equal(host_shell(*state, "ls -A . ../out; cat notes"),
	                    ".:\nnotes\n\n../out:\nas it was");
	assert_succeeds(bash(client, "touch later"), "");
}

static void a_c_tool_marked_read_only_cannot_write(void **state)
{
	g_autoptr(Client) client = start_odd(*state);

	assert_fails(call_tool(client, "in_child", "{}"), ".envrc: Permission denied");
	assert_fails(call_tool(client, "in_worker", "{}"), ".envrc: Permission denied");
	assert_false(file_exists(*state, ".envrc"));
	assert_succeeds(call_tool(client, "write_file", "{s:s, s:s}", "path", "a", "content", ""),
	                "");
}

/* Starts a program with support/programs/probe.c in it, and its stderr in a file. */
static pid_t start_probed(Scratch *scratch, const char *program, const char *flags, int *socket)
{
	put_file(scratch, "work", "");
	put_file(scratch, "../home/home", "");
	put_file(scratch, format("%s/audit/log", scratch->state), "");
	host_shell(scratch, "chmod -R a+rwX ..");
	return start_program(
		scratch,
		WORDS("/bin/sh", "-c",
	              format("PROBE=$HOME/home:$PWD/work:%s/audit/log LD_PRELOAD='%s' "
	                     "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 exec '%s' %s 2>>../probed",
	                     scratch->state, HELPER("libprobe.so"), program, flags)),
		socket);
}

static const char *probe(Scratch *scratch, pid_t pid)
{
	const char *mark = format("probe %d:", pid);

	assert_true(pid > 0);
	assert_eventually(text_equal(until_teardown(status_of(pid, "Seccomp")), "2"));
	assert_return_code(kill(pid, SIGUSR2), errno);
	assert_eventually(strstr(file_text(scratch, "../probed"), mark));

	const char *line = strstr(file_text(scratch, "../probed"), mark) + strlen(mark);

	return format("%.*s", (int)strcspn(line, "."), line);
}

#define CLOSED(name) " read-" name "=EACCES write-" name "=EACCES"
#define OPEN(name) " read-" name "=ok write-" name "=ok"
/* Opening for writing is not even among its system calls. */
#define CLOSED_TO_READER(name) " read-" name "=EACCES write-" name "=ENOSYS"
#define NO_FILES(name) " read-" name "=ENOSYS write-" name "=ENOSYS"

static void each_helper_of_the_toolworker_opens_only_its_own_files(void **state)
{
	static const char *const rows[][2] = {
		{ "agentd-monitor", CLOSED("home") CLOSED("work") OPEN("log") " chmod=ENOSYS" },
		{ "agentd-keeper", CLOSED("home") OPEN("work") CLOSED("log") },
		{ "agentd-home", CLOSED("home") CLOSED("work") CLOSED("log") },
		{ "agentd-log", CLOSED_TO_READER("home") CLOSED_TO_READER(
					"work") " read-log=ok write-log=ENOSYS chmod=ENOSYS" },
		{ "agentd-policy",
		  NO_FILES("home") NO_FILES("work") NO_FILES("log") " chmod=ENOSYS" },
		{ "agentd-proxy", CLOSED_TO_READER("home") CLOSED_TO_READER("work")
		                          CLOSED_TO_READER("log") " chmod=ENOSYS" },
	};
	int socket = -1;

	need_namespaces();

	pid_t server = start_probed(*state, PROGRAM("toolworker"),
	                            "--stdio --workspace . -o network.allow=example.com", &socket);
	g_autoptr(Client) client = client_open(socket, NULL);

	assert_succeeds(bash(client, "getent hosts a.test"), "a.test"); /* which starts the proxy */
	for (const char *const *method = WORDS(METHOD_AUDIT, METHOD_POLICY_CHECK, METHOD_DOCTOR);
	     *method; method++) {
		json_auto_t *result =
			rpc_call(client->rpc, *method, json_pack("{s:s}", "command", "ls"), NULL);

		assert_non_null(result);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_contains(probe(*state, process_named(server, rows[i][0])), rows[i][1]);
}

static void the_injector_opens_no_file(void **state)
{
	int socket = -1, port;
	auto_fd int listener G_GNUC_UNUSED = loopback_listen(&port);

	need_namespaces();
	put_file(*state, "../home/.config/agentd/agentd.conf",
	         format("[credential a]\nhosts=127.0.0.1:%d\nvariable=A\ncommand=true\n", port));

	pid_t server =
		start_probed(*state, PROGRAM("toolworker"), "--stdio --workspace .", &socket);
	g_autoptr(Client) client = client_open(socket, NULL);

	assert_succeeds(bash(client, format(": >/dev/tcp/127.0.0.1/%d", port)), "");
	assert_eventually(process_named(server, "agentd-injector"));
	/* It tries no file in the workspace, since such paths are taken out of its environment. */
	assert_contains(probe(*state, process_named(server, "agentd-injector")),
	                NO_FILES("home") NO_FILES("log") " chmod=ENOSYS");
}

static void the_signer_opens_no_file(void **state)
{
	const char *address = scratch_path(*state, "../agent");
	auto_fd int listener = -1;
	int socket = -1;

	need_namespaces();
	need_program("ssh-add");
	assert_true(socket_listen(address, &listener, NULL)); /* an agent that never answers */
	scratch_setenv(*state, "SSH_AUTH_SOCK", address);

	pid_t server = start_probed(*state, PROGRAM("toolworker"),
	                            "--stdio --workspace . -o network.ssh_agent=allow", &socket);
	g_autoptr(Client) client = client_open(socket, NULL);

	assert_succeeds(bash(client, "ssh-add -l &>/dev/null &"), "");
	assert_eventually(process_named(server, "agentd-signer"));
	assert_eventually(child_of(process_named(server, "agentd-signer"), 0));
	assert_contains(probe(*state, child_of(process_named(server, "agentd-signer"), 0)),
	                NO_FILES("home") NO_FILES("work") NO_FILES("log") " chmod=ENOSYS");
}

static void agentd_opens_neither_the_home_nor_the_workspace_nor_the_log(void **state)
{
	put_file(*state, "../script.jsonl", "{\"text\": \"Hello.\"}\n");

	pid_t agentd = start_probed(
		*state, PROGRAM("agentd"),
		"--listen ../a.sock --worker ../w.sock -o model.provider=script -o model.script=../script.jsonl",
		NULL);

	assert_contains(probe(*state, agentd), CLOSED("home") CLOSED("work") CLOSED("log"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_malformed_message_ends_that_jail),
		scratch_test(the_worker_cannot_lift_a_whole_tools_verdict),
		scratch_test(a_section_for_a_tool_that_does_not_exist_is_an_error),
		scratch_test(a_script_marked_read_only_can_write_only_scratch_files),
		scratch_test(a_c_tool_marked_read_only_cannot_write),
		scratch_test(each_helper_of_the_toolworker_opens_only_its_own_files),
		scratch_test(the_injector_opens_no_file),
		scratch_test(the_signer_opens_no_file),
		scratch_test(agentd_opens_neither_the_home_nor_the_workspace_nor_the_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
