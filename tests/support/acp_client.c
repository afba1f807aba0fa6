#include "tests/support/acp_client.h"

#include <signal.h>

#include "common/meta_acp.h"
#include "common/socket.h"

#define PATIENCE_US (60 * G_USEC_PER_SEC)

static void free_editor(void *data)
{
	Editor *editor = data;

	editor_leave(editor);
	sd_event_unref(editor->loop);
	json_decref(editor->updates);
	json_decref(editor->questions);
	json_decref(editor->result);
	g_string_free(editor->said, true);
	g_string_free(editor->notices, true);
	g_free(editor);
}

int rig_setup(void **state)
{
	if (scratch_setup(state) != 0)
		return -1;

	Scratch *scratch = *state;
	Rig rig = {
		.scratch = scratch,
		.mock = mock_model_start(scratch),
		.socket = scratch_path(scratch, "../agentd.sock"),
		.worker_socket = scratch_path(scratch, "../tools.sock"),
		.editors = g_ptr_array_new_with_free_func(free_editor),
	};

	*state = g_memdup2(&rig, sizeof rig);
	return 0;
}

int rig_teardown(void **state)
{
	Rig *rig = *state;

	g_ptr_array_unref(rig->editors);
	if (rig->agentd)
		assert_int_equal(rig_stop(&rig->agentd, SIGTERM), 0);
	mock_model_free(rig->mock);
	*state = rig->scratch;
	g_free(rig);
	return scratch_teardown(state);
}

static bool is_listening(const char *address)
{
	auto_fd int fd = -1;

	return socket_connect(address, &fd, NULL);
}

static pid_t start_daemon(Rig *rig, const char *const *command, const char *const *settings,
                          const char *address)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)command);
	g_strv_builder_add_many(builder, "--listen", address, NULL);
	for (; settings && *settings; settings++)
		g_strv_builder_add_many(builder, "-o", *settings, NULL);

	g_auto(GStrv) argv = g_strv_builder_end(builder);
	pid_t pid = start_program(rig->scratch, (const char *const *)argv, NULL);
	bool listening = false;

	assert_eventually(listening || (listening = is_listening(address)));
	return pid;
}

void rig_start_agentd(Rig *rig, const char *const *settings)
{
	rig->agentd = start_daemon(rig, WORDS(PROGRAM("agentd"), "--worker", rig->worker_socket),
	                           settings, rig->socket);
}

void rig_start_toolworker(Rig *rig, const char *const *settings)
{
	rig->toolworker = start_daemon(
		rig, WORDS(PROGRAM("toolworker"), "--workspace", rig->scratch->workspace), settings,
		rig->worker_socket);
}

int rig_stop(pid_t *daemon, int signal)
{
	pid_t pid = *daemon;

	*daemon = 0;
	return stop_program(pid, signal);
}

void rig_crash_toolworker(Rig *rig)
{
	kill(rig->toolworker, SIGSTOP); /* so that it starts and reaps no child meanwhile */

	const char *children = host_shell(
		rig->scratch, format("grep -ls '^PPid:\t%d$' /proc/[0-9]*/status | cut -d/ -f3",
	                             rig->toolworker));
	g_auto(GStrv) pids = g_strsplit(children, "\n", -1);

	for (char **pid = pids; *pid && **pid; pid++)
		kill(g_ascii_strtoll(*pid, NULL, 10), SIGKILL);
	rig_stop(&rig->toolworker, SIGKILL);
}

static void on_update(void *owner, json_t *params)
{
	Editor *editor = owner;
	json_t *update = json_object_get(params, "update");

	json_array_append(editor->updates, update);
	if (text_equal(json_get_text(update, "sessionUpdate"), "agent_message_chunk"))
		g_string_append(editor->said,
		                json_get_text(json_object_get(update, "content"), "text") ?: "");
}

static void on_notice(void *editor, json_t *params)
{
	g_string_append_printf(((Editor *)editor)->notices, "%s\n", json_get_text(params, "text"));
}

static void on_permission(void *owner, json_t *id, json_t *params)
{
	Editor *editor = owner;

	json_array_append(editor->questions, params);
	if (editor->choice)
		rpc_reply(editor->rpc, id,
		          quoted_json("{'outcome': {'outcome': 'selected', 'optionId': '%s'}}",
		                      editor->choice));
}

static const struct rpc_method methods[] = {
	{ "session/update", .notification = on_update },
	{ ACP_NOTICE, .notification = on_notice },
	{ "session/request_permission", .request = on_permission },
	{ 0 },
};

Editor *editor_on(Rig *rig, int fd)
{
	static const struct rpc_service service = { methods };
	Editor *editor = g_new(Editor, 1);

	*editor = (Editor){
		.rig = rig,
		.updates = json_array(),
		.said = g_string_new(NULL),
		.notices = g_string_new(NULL),
		.questions = json_array(),
	};
	g_ptr_array_add(rig->editors, editor);
	assert_true(sd_event_new(&editor->loop) >= 0);
	editor->rpc = rpc_new(editor->loop, fd, fd, &service, editor, NULL);
	assert_non_null(editor->rpc);
	return editor;
}

Editor *editor_connect(Rig *rig)
{
	int fd = -1;

	assert_true(socket_connect(rig->socket, &fd, NULL));
	return editor_on(rig, fd);
}

Editor *editor_start(Rig *rig, const char *const *settings)
{
	if (!rig->toolworker)
		rig_start_toolworker(rig, NULL);
	if (!rig->agentd)
		rig_start_agentd(rig, settings);

	Editor *editor = editor_connect(rig);

	assert_string_equal(
		editor_call(editor, "initialize", quoted_json("{'protocolVersion': 1}")), "ok");
	assert_string_equal(editor_new_session(editor, rig->scratch->workspace), "ok");
	return editor;
}

Editor *editor_resume(Rig *rig, const char *session)
{
	Editor *editor = editor_connect(rig);

	editor->session = session;
	assert_string_equal(editor_call(editor, "session/resume", NULL), "ok");
	return editor;
}

void editor_leave(Editor *editor)
{
	g_clear_pointer(&editor->rpc, rpc_free);
}

static void on_answer(void *context, json_t *result, const GError *error)
{
	Editor *editor = context;

	json_decref(editor->result);
	editor->answered = true;
	editor->result = json_incref(result);
	editor->error = error ? format("%s", error->message) : NULL;
	editor->code = error ? error->code : 0;
}

void editor_send(Editor *editor, const char *method, json_t *params)
{
	params = params ?: json_object();
	json_object_update_missing_new(params, json_pack("{s:s*}", "sessionId", editor->session));
	json_array_clear(editor->updates);
	json_array_clear(editor->questions);
	g_string_truncate(editor->said, 0);
	g_string_truncate(editor->notices, 0);
	editor->answered = false;
	assert_true(rpc_request(editor->rpc, method, params, on_answer, editor));
}

void editor_send_prompt(Editor *editor, const char *text)
{
	editor_send(editor, "session/prompt",
	            json_pack("{s:[{s:s, s:s}]}", "prompt", "type", "text", "text", text));
}

void editor_cancel(Editor *editor)
{
	rpc_notify(editor->rpc, "session/cancel", json_pack("{s:s}", "sessionId", editor->session));
}

void editor_step(Editor *editor)
{
	assert_true(sd_event_run(editor->loop, PATIENCE_US) > 0);
}

const char *editor_await(Editor *editor)
{
	while (!editor->answered)
		editor_step(editor);
	return editor->error ?: format("%s", json_get_text(editor->result, "stopReason") ?: "ok");
}

const char *editor_call(Editor *editor, const char *method, json_t *params)
{
	editor_send(editor, method, params);
	return editor_await(editor);
}

const char *editor_prompt(Editor *editor, const char *text)
{
	editor_send_prompt(editor, text);
	return editor_await(editor);
}

const char *editor_new_session(Editor *editor, const char *cwd)
{
	const char *outcome = editor_call(editor, "session/new",
	                                  json_pack("{s:s, s:[]}", "cwd", cwd, "mcpServers"));

	editor->session = until_teardown(g_strdup(json_get_text(editor->result, "sessionId")));
	return outcome;
}

const char *spelled(const json_t *value)
{
	GString *text = g_string_new(NULL);

	json_append(text, value);
	return until_teardown(g_strdelimit(g_string_free(text, false), "\"", '\''));
}

const char *messages_sent(Rig *rig, int index)
{
	json_auto_t *request = mock_request_json(rig->mock, index);

	return spelled(json_object_get(request, "messages"));
}
