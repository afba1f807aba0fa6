/* Whatever fails, and whenever: every call is answered, no file is torn, no call ran without its
 * record, the stores open, the next call works, and nothing is left. SEED=N plays another series.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/socket.h"
#include "tests/support/agentctl.h"
#include "tests/support/checkpoints.h"
#include "tests/support/faults.h"
#include "tests/support/processes.h"
#include "tests/support/wire.h"

enum {
	ROUNDS = 6,
	FILE_SIZE = 200 << 10,
};

static struct trial {
	Scratch *scratch;
	const char *socket;
	pid_t launcher;
	Client *client;
	int commands;
} trial;

static void start_launcher(void)
{
	trial.launcher =
		start_program(trial.scratch,
	                      WORDS(PROGRAM("toolworker"), "--listen", trial.socket, "--workspace",
	                            trial.scratch->workspace, "-o", "audit.rotate_size=16K"),
	                      NULL);
}

static void reconnect(void)
{
	g_clear_pointer(&trial.client, client_free);
	trial.client = client_connect(trial.socket, NULL);
}

static Result *begin_write(void)
{
	g_autofree char *content = g_strnfill(FILE_SIZE, 'a' + chance_below(26));

	content[0] = '<';
	return begin_call(trial.client, "write_file",
	                  json_pack("{s:s, s:s}", "path", "file", "content", content));
}

/* A command's number is in the name of a file that it makes, which needs no room. */
static Result *begin_command(void)
{
	return begin_call(
		trial.client, "bash",
		json_pack("{s:s}", "command",
	                  format(": >ran-%d; sleep 0.00%d", ++trial.commands, chance_below(9))));
}

static Result *begin_edit(void)
{
	return begin_call(
		trial.client, "edit_file",
		json_pack("{s:s, s:s, s:s}", "path", "file", "old_text", "<", "new_text", "["));
}

static Result *begin_search(void)
{
	return begin_call(trial.client, "grep", json_pack("{s:s}", "pattern", "^<b"));
}

static Result *begin_task(void)
{
	return begin_call(trial.client, "task_create", json_pack("{s:s}", "subject", "Go on"));
}

static Result *begin_server_call(void)
{
	return begin_call(trial.client, "own__do", json_pack("{s:s}", "command", "echo served"));
}

static Result *(*const work[])(void) = { begin_write,  begin_edit, begin_command,
	                                 begin_search, begin_task, begin_server_call };

static void begin_work(void)
{
	for (size_t i = 0, first = chance_below(G_N_ELEMENTS(work)); i < 2 * G_N_ELEMENTS(work);
	     i++)
		work[(first + i) % G_N_ELEMENTS(work)]();
}

/* Returns the texts of those that failed. */
static const char *finish_work(void)
{
	GString *errors = g_string_new(NULL);

	for (size_t i = 0; i < trial.client->results->len; i++) {
		const Result *result = await(trial.client, trial.client->results->pdata[i]);

		if (result->is_error)
			g_string_append_printf(errors, "%s\n", result->text);
	}
	g_ptr_array_set_size(trial.client->results, 0);
	return until_teardown(g_string_free(errors, false));
}

/* The requests are too large for the socket, so the client must go on sending meanwhile. */
static void let_work_run(void)
{
	int64_t until = g_get_monotonic_time() + chance_below(30000);

	for (int64_t left; (left = until - g_get_monotonic_time()) > 0;)
		sd_event_run(trial.client->loop, left);
}

static void assert_file_is_whole(void)
{
	const char *text = file_text(trial.scratch, "file");

	assert_non_null(text);
	assert_int_equal(strlen(text), FILE_SIZE);
	assert_int_equal(strspn(text + 1, (char[]){ text[1], 0 }), FILE_SIZE - 1);
}

static void assert_calls_work(void)
{
	/* A process may die just after its last answer, and take one more call with it. */
	bash(trial.client, "true");
	assert_succeeds(
		call_tool(trial.client, "read_file", "{s:s, s:i}", "path", "file", "limit", 1), "");
	assert_succeeds(await(trial.client, begin_write()), "");
	assert_succeeds(await(trial.client, begin_command()), "changed 1 file");
	assert_succeeds(await(trial.client, begin_search()), "");
	assert_succeeds(await(trial.client, begin_task()), "");
	await(trial.client, begin_server_call()); /* likewise */
	assert_succeeds(await(trial.client, begin_server_call()), "served");
	assert_succeeds(bash(trial.client, "cat ~/kept"), "from the start");
	finish_work();
}

static void assert_all_was_recorded(void)
{
	const char *log =
		host_shell(trial.scratch, format("cat '%s'/audit/*.jsonl", trial.scratch->state));

	assert_contains(request(trial.client, "agentd/audit_verify", "{}"), "\"intact\":true");
	for (int i = 1; i <= trial.commands; i++)
		if (file_exists(trial.scratch, format("ran-%d", i)))
			assert_contains(log, format("\"arguments\":{\"command\":\": >ran-%d;", i));
}

/* This process is their subreaper, so an orphan cannot slip away. */
static bool is_childless(void)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	return !child_of(getpid(), 0);
}

static void begin_trial(Scratch *scratch)
{
	trial = (struct trial){ scratch, scratch_path(scratch, "../tools.sock") };
	scratch_setenv(scratch, "TMPDIR", scratch_path(scratch, "../tmp"));
	put_file(scratch, "../tmp/mine", "");
	host_shell(scratch, "mkdir ../server; cp " HELPER("mcp_server") " ../server");
	add_configuration(
		scratch, format("[jail]\nread=%s/server\n[mcp own]\ncommand=%s/server/mcp_server\n",
	                        scratch->root, scratch->root));
	start_launcher();
	reconnect();
	bash(trial.client, "echo from the start >~/kept");
	assert_succeeds(await(trial.client, begin_write()), "Created");
	assert_calls_work();
}

static void end_trial(void)
{
	assert_all_was_recorded();
	assert_done(request(trial.client, "agentd/changes", "{}"));
	g_clear_pointer(&trial.client, client_free);
	assert_int_equal(stop_program(trial.launcher, SIGTERM), 0);
	assert_eventually(is_childless());
	assert_stores_are_whole(trial.scratch, "undo/*.sqlite");
	disk_unmount();
	assert_lacks(file_text(trial.scratch, "/proc/self/mountinfo"), trial.scratch->root);
}

/* The launcher's children have names. Below the supervisor come the worker, and then its runners.
 */
static const struct process {
	const char *name;
	int depth;
} launcher = { 0 }, monitor = { "agentd-monitor" }, keeper = { "agentd-keeper" },
  proxy = { "agentd-proxy" }, supervisor = { "agentd-jail" }, worker = { "agentd-jail", 1 },
  runner = { "agentd-jail", 2 };

/* The newest, since an older one may be on its way out; 0 if there is none. */
static pid_t find(const struct process *process)
{
	pid_t found = process->name ? 0 : trial.launcher, child;

	for (size_t i = 0; (child = child_of(trial.launcher, i)); i++)
		if (text_equal(until_teardown(status_of(child, "Name")), process->name))
			found = child;
	for (int depth = 0; found && depth < process->depth; depth++)
		found = child_of(found, 0);
	return found;
}

static void survive_the_death_of(Scratch *scratch, const struct process *process)
{
	begin_trial(scratch);
	for (int round = 0; round < ROUNDS; round++) {
		pid_t victim = 0, jail = find(&worker);

		if (process == &proxy) /* which this starts */
			bash(trial.client, "getent hosts a.test");
		begin_work();
		let_work_run();
		for (int tries = 0; !(victim = find(process)); tries++) { /* runners come and go */
			assert_true(tries < 500);
			begin_command();
			let_work_run();
		}
		if (process == &launcher)
			stop_program(victim, SIGKILL);
		else
			kill(victim, SIGKILL);
		assert_eventually(!is_alive(victim));
		assert_file_is_whole();
		finish_work();
		if (process == &launcher)
			start_launcher();
		if (process == &launcher || process == &monitor) {
			assert_eventually(!is_alive(jail));
			reconnect();
		}
		assert_file_is_whole();
		assert_calls_work();
	}
	end_trial();
}

#define MAY_DIE(process) \
	static void the_##process##_may_die_at_any_moment(void **state) \
	{ \
		if (&process == &proxy) \
			need_namespaces(); \
		survive_the_death_of(*state, &process); \
	}

MAY_DIE(launcher)
MAY_DIE(monitor)
MAY_DIE(keeper)
MAY_DIE(proxy)
MAY_DIE(supervisor)
MAY_DIE(worker)
MAY_DIE(runner)

static void a_call_waits_for_a_jail_that_is_ending(void **state)
{
	need_namespaces();
	begin_trial(*state);
	bash(trial.client, "getent hosts a.test");

	pid_t slow = find(&supervisor), last_worker = find(&worker), victim = find(&proxy);

	assert_true(slow > 0 && victim > 0);
	kill(slow, SIGSTOP);
	kill(victim, SIGKILL);
	assert_eventually(!is_alive(last_worker));

	Result *result = begin_search();

	request(trial.client, "ping", "{}"); /* so the monitor has seen the call */
	kill(slow, SIGCONT);
	assert_succeeds(await(trial.client, result), "The last jail ended");
	end_trial();
}

/* The program is gone, and agentctl does not wait for it, nor say that it went well. */
static void a_program_under_exec_ends_with_whatever_it_needs(void **state)
{
	const struct process *const processes[] = { &monitor, &supervisor, &worker, &runner };

	begin_trial(*state);
	for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
		pid_t agentctl =
			start_program(*state,
		                      AGENTCTL("--socket", trial.socket, "exec", "sh", "-c",
		                               format(": >up-%zu; exec sleep 99", i)),
		                      NULL);

		assert_eventually(file_exists(*state, format("up-%zu", i)) &&
		                  process_named(trial.launcher, "sleep"));

		pid_t program = process_named(trial.launcher, "sleep");

		kill(find(processes[i]), SIGKILL);
		assert_int_not_equal(stop_program(agentctl, 0), 0);
		assert_eventually(!is_alive(program));
		assert_calls_work();
	}
	end_trial();
}

static void survive_a_full_disk(Scratch *scratch, const char *path)
{
	disk_mount(path);
	begin_trial(scratch);
	for (int round = 0; round < ROUNDS; round++) {
		int filler = disk_fill(path, round ? chance_below(2 * FILE_SIZE) : 0);

		begin_work();

		const char *errors = finish_work();

		if (round == 0)
			assert_true(strstr(errors, "No space left") || strstr(errors, "is full"));
		assert_file_is_whole();
		close(filler);
		assert_calls_work();
	}
	assert_lacks(host_shell(scratch, "ls -A"), "draft");
	end_trial();
}

static void the_workspaces_disk_may_fill(void **state)
{
	survive_a_full_disk(*state, ((Scratch *)*state)->workspace);
}

static void the_state_folders_disk_may_fill(void **state)
{
	survive_a_full_disk(*state, ((Scratch *)*state)->state);
}

/* A newcomer is served, or refused, but not left waiting. */
static void try_a_new_connection(void)
{
	auto_fd int socket = -1;

	assert_true(socket_connect(trial.socket, &socket, NULL));
	json_write_line(socket, json_pack("{s:i, s:s}", "id", 1, "method", "initialize"));
	assert_contains(wire_receive(socket), "jsonrpc");
}

static void any_process_may_run_out_of_descriptors(void **state)
{
	const struct process *const processes[] = { &launcher, &monitor, &keeper, &supervisor,
		                                    &worker };

	begin_trial(*state);
	for (size_t i = 0; i < G_N_ELEMENTS(processes); i++)
		for (int spare = 0; spare < ROUNDS; spare++) {
			reconnect();
			assert_calls_work();

			pid_t pid = find(processes[i]);

			assert_true(pid > 0);
			limit_descriptors(pid, MAX(descriptors_of(pid), 5) + spare);
			begin_work();
			try_a_new_connection();
			finish_work();
			assert_file_is_whole();
			limit_descriptors(pid, RLIM_INFINITY);
			assert_calls_work();
		}
	end_trial();
}

static void a_client_that_stalls_holds_up_nobody_else(void **state)
{
	begin_trial(*state);

	auto_fd int stalled = -1;
	auto_fd int mumbling = -1;

	assert_true(socket_connect(trial.socket, &stalled, NULL));
	assert_true(socket_connect(trial.socket, &mumbling, NULL));
	assert_int_equal(write(mumbling, "{\"id\":", 6), 6);
	/* Far more output than a socket holds, and none of it is read. */
	for (int i = 1; i <= 40; i++)
		wire_send(stalled, format("{'id':%d,'method':'tools/call','params':{'name':'bash',"
		                          "'arguments':{'command':'seq 9999; : >stalled-%d'}}}",
		                          i, i));
	for (int i = 1; i <= 40; i++)
		assert_eventually(file_exists(*state, format("stalled-%d", i)));
	assert_calls_work();
	release_fd(&stalled);
	release_fd(&mumbling);
	end_trial();
}

static void remove_workspace(void)
{
	const char *path = trial.scratch->workspace;

	while (rmdir(path) < 0) { /* calls are still making files */
		g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

		assert_int_equal(errno, ENOTEMPTY);
		for (const char *name; (name = g_dir_read_name(folder));)
			unlink(scratch_path(trial.scratch, name));
	}
}

static void the_workspace_may_be_removed_and_made_anew(void **state)
{
	begin_trial(*state);
	for (int round = 0; round < ROUNDS; round++) {
		begin_work();
		let_work_run();
		remove_workspace();
		finish_work();
		assert_fails(await(trial.client, begin_write()), "");
		try_a_new_connection();
		put_file(*state, "file", "anew");
		if (round % 2)
			reconnect();
		assert_calls_work();
		assert_file_is_whole();
	}
	end_trial();
}

static void calls_follow_the_path_when_the_workspace_is_set_aside(void **state)
{
	begin_trial(*state);

	g_autoptr(Client) idle = client_connect(trial.socket, NULL);

	assert_succeeds(bash(idle, "echo built"), "built");

	Result *running =
		begin_call(trial.client, "bash", json_pack("{s:s}", "command", ": >up; sleep 99"));

	assert_eventually(file_exists(*state, "up"));

	/* If the keeper noticed first, the busy jail would be gone before the next call. */
	pid_t slow = find(&keeper);

	assert_true(slow > 0);
	kill(slow, SIGSTOP);
	assert_return_code(rename(trial.scratch->workspace, scratch_path(*state, "../old")), errno);
	put_file(*state, "file", "anew");
	assert_fails(call_tool(trial.client, "read_file", "{s:s}", "path", "file"), "replaced");
	kill(slow, SIGCONT);
	assert_fails(await(trial.client, running), "");
	assert_succeeds(call_tool(idle, "read_file", "{s:s}", "path", "file"),
	                "anew\n[The last jail ended.");
	assert_calls_work();
	assert_false(file_exists(*state, format("../old/ran-%d", trial.commands)));
	g_clear_pointer(&idle, client_free);
	end_trial();
}

static int teardown(void **state)
{
	g_clear_pointer(&trial.client, client_free);
	disk_unmount();
	return scratch_teardown(state);
}

#define fault_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		fault_test(the_launcher_may_die_at_any_moment),
		fault_test(the_monitor_may_die_at_any_moment),
		fault_test(the_keeper_may_die_at_any_moment),
		fault_test(the_proxy_may_die_at_any_moment),
		fault_test(the_supervisor_may_die_at_any_moment),
		fault_test(the_worker_may_die_at_any_moment),
		fault_test(the_runner_may_die_at_any_moment),
		fault_test(a_call_waits_for_a_jail_that_is_ending),
		fault_test(a_program_under_exec_ends_with_whatever_it_needs),
		fault_test(the_workspaces_disk_may_fill),
		fault_test(the_state_folders_disk_may_fill),
		fault_test(any_process_may_run_out_of_descriptors),
		fault_test(a_client_that_stalls_holds_up_nobody_else),
		fault_test(the_workspace_may_be_removed_and_made_anew),
		fault_test(calls_follow_the_path_when_the_workspace_is_set_aside),
	};

	own_the_mounts();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
