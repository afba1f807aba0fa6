/* The socket, the users on it, and the daemon's life as a service. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "agentd/confinement.h"
#include "agentd/server/session.h"
#include "common/files.h"
#include "common/socket.h"
#include "tests/support/acp_client.h"

enum {
	NOBODY = 65534
};

static void say_hello(Editor *editor)
{
	mock_reply(editor->rig->mock, "{'text': 'Hello.'}");
	assert_string_equal(editor_prompt(editor, "Hello"), "end_turn");
}

static void initialize_names_the_capabilities_and_the_workers(void **state)
{
	Rig *rig = *state;

	rig_start_agentd(rig, WORDS("agent.workers=/second"));

	Editor *editor = editor_connect(rig);

	assert_string_equal(
		editor_call(editor, "initialize", quoted_json("{'protocolVersion': 9}")), "ok");
	assert_contains(spelled(editor->result), "'protocolVersion':1,");
	assert_contains(spelled(editor->result), "'loadSession':true");
	assert_contains(spelled(editor->result),
	                format("'agentd/workers':['%s','/second']", rig->worker_socket));
}

static void bad_requests_are_refused_and_the_session_goes_on(void **state)
{
	static const struct {
		const char *method, *params, *message;
	} cases[] = {
		{ "session/new", "{'cwd': 'relative'}", "cwd must be an absolute path" },
		{ "session/new", "{'cwd': '/elsewhere'}", "/elsewhere is outside the workspace /" },
		{ "session/prompt", "{'prompt': [{'type': 'text', 'text': ' '}]}", "is empty" },
		{ "session/prompt", "{'prompt': 7}", "is empty" },
		{ "session/prompt", "{'prompt': [{'type': 'audio'}]}", "a block of type audio" },
		{ "session/prompt", "{'sessionId': 7}", "sessionId must name a session" },
		{ "session/load", "{'sessionId': 'x'}", "you have no conversation x" },
		{ "session/list", "{'cursor': 'x'}", "cursor must be the nextCursor" },
		{ "_agentd/note", "{}", "a note needs a text" },
		{ SESSION_END, "{}", "Method not found" },
	};
	Editor *editor = editor_start(*state, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_contains(
			editor_call(editor, cases[i].method, quoted_json("%s", cases[i].params)),
			cases[i].message);
	say_hello(editor);
}

static void a_prompt_may_hold_links_attachments_and_images(void **state)
{
	Rig *rig = *state;

	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(
		editor_call(
			editor_start(rig, NULL), "session/prompt",
			quoted_json(
				"{'prompt': [{'type': 'text', 'text': 'a\\u0000b'},"
				" {'type': 'resource_link', 'name': 'n', 'uri': 'file:///n'},"
				" {'type': 'resource', 'resource': {'uri': 'u', 'text': 'held'}},"
				" {'type': 'image', 'mimeType': 'image/gif', 'data': 'R0lG'},"
				" {'type': 'image', 'mimeType': 'image/bmp', 'data': 'Qk0='}]}")),
		"end_turn");
	assert_true(g_pattern_match_simple("*a�b*[n](file:///n)*held*R0lG*was left out*",
	                                   messages_sent(rig, 0)));
}

static void a_clients_mcp_servers_run_in_the_jail_or_the_user_is_told(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	host_shell(rig->scratch, "cp " HELPER("mcp_server") " .");
	assert_string_equal(
		editor_call(
			editor, "session/new",
			quoted_json("{'cwd': '%s', 'mcpServers': [{'name': 'far', 'type': 'http'},"
	                            " {'name': 'My Tools', 'command': './mcp_server', 'args': [],"
	                            "  'env': [{'name': 'COLOUR', 'value': 'sky blue'}]}]}",
	                            rig->scratch->workspace)),
		"ok");
	editor->session = format("%s", json_get_text(editor->result, "sessionId"));
	while (editor->said->len == 0) /* it may have come with the answer */
		editor_step(editor);
	assert_contains(editor->said->str, "MCP server far: it was not started: it has no command");
	mock_reply(
		rig->mock,
		"{'calls': [{'name': 'My-Tools__do', 'arguments': {'command': 'echo $COLOUR'}}]}");
	mock_reply(rig->mock, "{'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "go"), "end_turn");
	assert_contains(mock_request(rig->mock, 0), "My-Tools__do");
	assert_contains(messages_sent(rig, 1), "do 1 sky blue");
}

static void the_nearest_workspace_around_cwd_is_chosen(void **state)
{
	Rig *rig = *state;
	const char *inner = scratch_path(rig->scratch, "../inner.sock");
	auto_fd int probe = -1;

	put_file(rig->scratch, "inner/deep/file", "");
	start_program(rig->scratch,
	              WORDS(PROGRAM("toolworker"), "--listen", inner, "--workspace", "inner"),
	              NULL);
	assert_eventually(probe >= 0 || socket_connect(inner, &probe, NULL));

	Editor *editor = editor_start(rig, WORDS(format("agent.workers=%s.gone;%s", inner, inner)));

	/* The one that has gone could be nearer, to any folder but a workspace itself. */
	assert_contains(editor_new_session(editor, scratch_path(rig->scratch, "inner/deep")),
	                "inner.sock.gone");
	assert_string_equal(editor_new_session(editor, scratch_path(rig->scratch, "inner")), "ok");
	rig_stop(&rig->agentd, SIGTERM);

	editor = editor_start(rig, WORDS(format("agent.workers=%s", inner)));
	assert_string_equal(editor_new_session(editor, scratch_path(rig->scratch, "inner/deep")),
	                    "ok");
	mock_reply(rig->mock,
	           "{'calls': [{'name': 'bash', 'arguments': {'command': 'touch here'}}]}");
	say_hello(editor);
	assert_true(file_exists(rig->scratch, "inner/here"));
}

static void a_socket_added_to_a_folder_of_workers_is_found(void **state)
{
	Rig *rig = *state;
	const char *added = scratch_path(rig->scratch, "../sockets/added.sock");
	const char *other = scratch_path(rig->scratch, "../other");
	auto_fd int probe = -1;

	put_file(rig->scratch, "../sockets/no-socket", "");
	put_file(rig->scratch, "../other/file", "");

	Editor *editor = editor_start(
		rig, WORDS(format("agent.workers=%s", scratch_path(rig->scratch, "../sockets"))));

	assert_contains(editor_new_session(editor, other), "is outside the workspace");
	assert_lacks(editor->error, "sockets");
	start_program(rig->scratch,
	              WORDS(PROGRAM("toolworker"), "--listen", added, "--workspace", other), NULL);
	assert_eventually(probe >= 0 || socket_connect(added, &probe, NULL));
	assert_string_equal(editor_new_session(editor, other), "ok");
}

static void a_client_that_closes_its_input_still_gets_its_answers(void **state)
{
	Rig *rig = *state;
	g_autoptr(GString) answers = g_string_new(NULL);
	auto_fd int fd = -1;

	rig_start_agentd(rig, NULL);
	assert_true(socket_connect(rig->socket, &fd, NULL));
	assert_true(json_write_line(fd, quoted_json("{'id': 1, 'method': 'session/list'}")));
	shutdown(fd, SHUT_WR);
	while (read_some(fd, answers, 4096) > 0)
		continue;
	assert_contains(answers->str, "\"sessions\":[]");
}

static void a_stalled_client_and_a_silent_model_hold_up_nobody_else(void **state)
{
	Rig *rig = *state;
	Editor *stalled = editor_start(rig, NULL), *waiting = editor_start(rig, NULL);
	g_autofree char *word = g_strnfill(100000, 'x'); /* as updates, more than a socket holds */

	mock_reply(rig->mock, "{'text': '%s', 'calls': [{'name': 'glob'}]}", word);
	mock_reply(rig->mock, "{'cut': 1, 'hang': true}");
	mock_reply(rig->mock, "{'cut': 1, 'hang': true}");
	editor_send_prompt(stalled, "Talk");
	assert_eventually(mock_request_count(rig->mock) == 2);
	editor_send_prompt(waiting, "Wait");
	assert_eventually(mock_request_count(rig->mock) == 3);
	say_hello(editor_start(rig, NULL));
}

static void limits_give_a_clear_refusal_and_pass(void **state)
{
	Rig *rig = *state;
	Editor *first = editor_start(
		rig, WORDS("agent.connections_per_user=2", "agent.conversations_per_user=1"));
	Editor *second = editor_connect(rig);

	assert_contains(editor_new_session(second, rig->scratch->workspace),
	                "agent.conversations_per_user");
	assert_contains(editor_call(editor_connect(rig), "initialize", NULL),
	                "agent.connections_per_user");
	editor_leave(first);
	assert_eventually(second->session ||
	                  text_equal(editor_new_session(second, rig->scratch->workspace), "ok"));
	assert_string_equal(editor_call(editor_connect(rig), "initialize", NULL), "ok");
}

static void use_an_abstract_socket(Rig *rig)
{
	if (getuid() != 0)
		skip_because("only root can connect as another user");
	rig->socket = format("@%s", rig->socket);
}

static Editor *connect_as_nobody(Rig *rig)
{
	int fd = -1;

	assert_int_equal(seteuid(NOBODY), 0);
	socket_connect(rig->socket, &fd, NULL);
	assert_int_equal(seteuid(0), 0);
	return editor_on(rig, fd);
}

static void other_users_are_refused_unless_the_daemon_is_shared(void **state)
{
	Rig *rig = *state;

	use_an_abstract_socket(rig);
	rig_start_agentd(rig, NULL);
	assert_contains(editor_call(connect_as_nobody(rig), "initialize", NULL),
	                "serves only the user who runs it");
}

static void a_conversation_is_private_to_its_user(void **state)
{
	Rig *rig = *state;

	use_an_abstract_socket(rig);
	rig_start_toolworker(rig, WORDS("access.agentd_user=root"));

	Editor *owner = editor_start(rig, WORDS("agent.shared=true")),
	       *other = connect_as_nobody(rig);

	mock_reply(rig->mock,
	           "{'calls': [{'name': 'bash', 'arguments':"
	           " {'command': 'touch began; until [ -e go ]; do sleep 0.01; done'}}]}");
	mock_reply(rig->mock, "{'text': 'Done.'}");
	editor_send_prompt(owner, "Private");
	assert_eventually(file_exists(rig->scratch, "began"));

	other->session = owner->session;
	editor_cancel(other);
	assert_string_equal(editor_call(other, "session/list", NULL), "ok");
	assert_string_equal(spelled(other->result), "{'sessions':[]}");
	for (const char *const *method =
	             WORDS("session/load", "session/resume", "session/close", "session/prompt");
	     *method; method++) {
		editor_call(other, *method, NULL);
		assert_int_equal(other->code, ACP_NOT_FOUND);
	}
	assert_string_equal(editor_call(other, "session/delete", NULL),
	                    "ok"); /* as for any unknown id */
	put_file(rig->scratch, "go", "");
	assert_string_equal(editor_await(owner), "end_turn");
	assert_string_equal(editor_call(owner, "session/list", NULL), "ok");
	assert_contains(spelled(owner->result), owner->session);
	assert_contains(editor_new_session(other, rig->scratch->workspace), "nobody");
	assert_contains(editor_call(other, "session/new",
	                            quoted_json("{'cwd': '/', '_meta': {'agentd/worker': '%s'}}",
	                                        rig->worker_socket)),
	                "only the user who runs agentd may name a toolworker");
}

/* Stands in for systemd. */
static int listen_for_notifications(Rig *rig)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	g_strlcpy(address.sun_path, scratch_path(rig->scratch, "../notify"),
	          sizeof address.sun_path);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 60 }, sizeof(struct timeval));
	rig_start_toolworker(rig, NULL);
	scratch_setenv(rig->scratch, "NOTIFY_SOCKET", address.sun_path);
	return fd;
}

static void await_notification(int fd, const char *wanted)
{
	g_autoptr(GString) heard = g_string_new(NULL);

	while (!strstr(heard->str, wanted))
		assert_true(read_some(fd, heard, 256) > 0);
}

static void a_stop_lets_the_running_call_end_and_systemd_hears_of_it(void **state)
{
	Rig *rig = *state;
	auto_fd int systemd = listen_for_notifications(rig);

	scratch_setenv(rig->scratch, "WATCHDOG_USEC", "30000000");

	Editor *editor = editor_start(rig, NULL);

	await_notification(systemd, "WATCHDOG=1");
	await_notification(systemd, "READY=1");
	mock_reply(rig->mock,
	           "{'calls': [{'name': 'bash', 'arguments':"
	           " {'command': 'touch began; until [ -e go ]; do sleep 0.01; done'}}]}");
	editor_send_prompt(editor, "Go");
	assert_eventually(file_exists(rig->scratch, "began"));
	kill(rig->agentd, SIGTERM);
	await_notification(systemd, "STOPPING=1");
	put_file(rig->scratch, "go", "");
	assert_string_equal(editor_await(editor), "cancelled");
	assert_contains(spelled(editor->updates), "'status':'completed'");
	assert_int_equal(rig_stop(&rig->agentd, 0), 0);
}

static void reload_with(Rig *rig, int systemd, const char *text)
{
	put_file(rig->scratch, "../home/.config/agentd/agentd.conf", text);
	kill(rig->agentd, SIGHUP);
	await_notification(systemd, "RELOADING=1");
	await_notification(systemd, "READY=1");
}

static const char *model_of(Editor *editor)
{
	say_hello(editor);

	json_auto_t *request = mock_request_json(editor->rig->mock, -1);

	return format("%s", json_get_text(request, "model"));
}

static void a_reload_applies_to_new_connections_unless_it_is_bad(void **state)
{
	Rig *rig = *state;
	auto_fd int systemd = listen_for_notifications(rig);

	put_file(rig->scratch, "../home/.config/agentd/agentd.conf", "[model]\nname=first\n");

	Editor *early = editor_start(rig, NULL);

	reload_with(rig, systemd, "[model]\nname=second\n");
	assert_string_equal(model_of(early), "first");
	assert_string_equal(model_of(editor_start(rig, NULL)), "second");
	reload_with(rig, systemd, "[model]\nname=third\nnmae=typo\n");
	assert_string_equal(model_of(editor_start(rig, NULL)), "second");

	/* The running daemon cannot read a workspace file, even when it is told to. */
	put_file(rig->scratch, "key", MOCK_KEY);
	reload_with(rig, systemd,
	            format("[model]\nname=fourth\nkey_file=%s/key\n", rig->scratch->workspace));
	assert_string_equal(model_of(editor_start(rig, NULL)), "second");
}

static void the_daemon_runs_without_privileges_and_under_a_filter(void **state)
{
	Rig *rig = *state;

	editor_start(rig, NULL);

	const char *status = file_text(rig->scratch, format("/proc/%d/status", rig->agentd));

	assert_contains(status, "CapEff:\t0000000000000000");
	assert_contains(status, "NoNewPrivs:\t1");
	assert_contains(status, "Seccomp:\t2");
}

/* Returns the number of the first thing that went wrong, or 0. */
static int probe_confinement(Scratch *scratch)
{
	const struct options options = { .overrides = (char **)WORDS("model.provider=anthropic") };
	Settings *settings = settings_load(&options, NULL, NULL);

	if (!settings ||
	    !confine_agentd(settings, &options, scratch_path(scratch, "../store"), NULL))
		return 1;
	if (open(scratch_path(scratch, "../store/new"), O_CREAT | O_WRONLY, 0600) < 0)
		return 2;
	if (open(scratch_path(scratch, "file"), O_RDONLY) >= 0 || errno != EACCES)
		return 3;
	if (open(scratch_path(scratch, "new"), O_CREAT | O_WRONLY, 0600) >= 0 || errno != EACCES)
		return 4;
	if (chmod(scratch_path(scratch, "file"), 0) == 0)
		return 6;
	execl("/bin/sh", "sh", "-c", "exit 5", NULL);
	return 0;
}

static void once_confined_agentd_can_open_no_workspace_file_and_run_no_program(void **state)
{
	int status = -1;

	put_file(*state, "file", "");
	put_file(*state, "../store/old", "");

	pid_t child = fork();

	if (child == 0)
		_exit(probe_confinement(*state));
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

static void looking_for_a_workspace_builds_no_jail_and_starts_no_checkpoint_elsewhere(void **state)
{
	Rig *rig = *state;
	const char *other = scratch_path(rig->scratch, "../other.sock");
	auto_fd int probe = -1;

	put_file(rig->scratch, "../other/file", "");
	put_file(rig->scratch, "deep/file", "");
	start_program(rig->scratch,
	              WORDS(PROGRAM("toolworker"), "--listen", other, "--workspace", "../other",
	                    "--state-dir", "../other-state"),
	              NULL);
	assert_eventually(probe >= 0 || socket_connect(other, &probe, NULL));

	Editor *editor = editor_start(rig, WORDS(format("agent.workers=%s", other)));

	assert_string_equal(editor_new_session(editor, scratch_path(rig->scratch, "deep")), "ok");
	assert_int_equal(
		run_program(rig->scratch, WORDS(PROGRAM("agentctl"), "--socket", rig->socket,
	                                        "--workspace", "deep", "call", "task_list"))
			.status,
		0);
	assert_string_not_equal(
		host_shell(rig->scratch, "find ~/.local/state -path '*/undo/*' -type f"), "");
	assert_string_equal(
		host_shell(rig->scratch, "find ../other-state -path '*/undo/*' -type f"), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(initialize_names_the_capabilities_and_the_workers),
		rig_test(bad_requests_are_refused_and_the_session_goes_on),
		rig_test(a_prompt_may_hold_links_attachments_and_images),
		rig_test(a_clients_mcp_servers_run_in_the_jail_or_the_user_is_told),
		rig_test(the_nearest_workspace_around_cwd_is_chosen),
		rig_test(a_socket_added_to_a_folder_of_workers_is_found),
		rig_test(a_client_that_closes_its_input_still_gets_its_answers),
		rig_test(a_stalled_client_and_a_silent_model_hold_up_nobody_else),
		rig_test(limits_give_a_clear_refusal_and_pass),
		rig_test(other_users_are_refused_unless_the_daemon_is_shared),
		rig_test(a_conversation_is_private_to_its_user),
		rig_test(a_stop_lets_the_running_call_end_and_systemd_hears_of_it),
		rig_test(a_reload_applies_to_new_connections_unless_it_is_bad),
		rig_test(the_daemon_runs_without_privileges_and_under_a_filter),
		scratch_test(once_confined_agentd_can_open_no_workspace_file_and_run_no_program),
		rig_test(looking_for_a_workspace_builds_no_jail_and_starts_no_checkpoint_elsewhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
