/* No client can make a daemon large, or keep it so. */
#include <signal.h>

#include "agentd/server/user.h"
#include "common/files.h"
#include "common/meta_acp.h"
#include "common/socket.h"
#include "tests/support/acp_client.h"
#include "tests/support/processes.h"
#include "tests/support/wire.h"

enum {
	MIB = 1 << 20
};

static void need_plain_malloc(void)
{
#ifdef __SANITIZE_ADDRESS__
	skip_because("the sanitizer's allocator keeps what is freed");
#endif
}

/* `field` is VmRSS or VmHWM. It counts the process and all below it. */
static int64_t mebibytes(pid_t pid, const char *field)
{
	g_autoptr(GArray) pids = descendants_of(pid);
	int64_t kibibytes = 0;

	g_array_append_val(pids, pid);
	for (unsigned i = 0; i < pids->len; i++)
		kibibytes += g_ascii_strtoll(
			until_teardown(status_of(g_array_index(pids, pid_t, i), field)), NULL, 10);
	return kibibytes >> 10;
}

static int dial(const char *address)
{
	int fd = -1;

	assert_true(socket_connect(address, &fd, NULL));
	return fd;
}

static const char *request_with(const char *method, const char *item, int count)
{
	GString *line = g_string_new(NULL);

	g_string_printf(line, "{'id':7,'method':'%s','params':{'a':[0", method);
	while (count-- > 0)
		g_string_append(g_string_append_c(line, ','), item);
	return until_teardown(g_string_free(g_string_append(line, "]}}"), false));
}

static void check_many_values(const char *address, pid_t daemon, const char *method)
{
	auto_fd int fd = dial(address);

	assert_contains(wire_ask(fd, request_with(method, "{}", 1)), "'id':7,'result'");

	int64_t before = mebibytes(daemon, "VmRSS");
	const char *refusal = wire_ask(fd, request_with(method, "{}", 5 * MIB));

	assert_contains(refusal, "'id':7,'error'");
	assert_contains(refusal, "it holds over 250000 values");
	assert_contains(wire_ask(fd, request_with(method, "{}", RPC_VALUE_LIMIT / 2 - 10)),
	                "'id':7,'result'");
	for (int i = 0; i < 2; i++)
		assert_contains(
			wire_ask(fd, request_with(method, format("'%*s'", 12 * MIB, ""), 1)),
			"'id':7,'result'");
	assert_in_range(mebibytes(daemon, "VmHWM"), 0, before + 150);
	assert_eventually(mebibytes(daemon, "VmRSS") < before + 8);
}

static void a_message_of_too_many_values_is_refused_and_memory_comes_back(void **state)
{
	Rig *rig = *state;

	need_plain_malloc();
	rig_start_agentd(rig, NULL);
	rig_start_toolworker(rig, NULL);
	check_many_values(rig->socket, rig->agentd, "session/list");
	check_many_values(rig->worker_socket, rig->toolworker, "ping");
}

static void a_line_that_never_ends_is_refused_and_its_connection_closed(void **state)
{
	Rig *rig = *state;
	const char *spaces = format("%*s", MIB, "");

	rig_start_agentd(rig, NULL);
	rig_start_toolworker(rig, NULL);
	signal(SIGPIPE, SIG_IGN);
	for (const char *const *address = WORDS(rig->socket, rig->worker_socket); *address;
	     address++) {
		auto_fd int fd = dial(*address);
		int sent = 0;

		assert_contains(wire_ask(fd, format("{'id':3,'method':'m','params':['%*s']}",
		                                    CHANNEL_LINE_LIMIT, "")),
		                "'id':3,'error'");
		while (sent < 2 * CHANNEL_ENDLESS_LINE && write_all(fd, spaces, MIB))
			sent += MIB;
		assert_in_range(sent, CHANNEL_ENDLESS_LINE, CHANNEL_ENDLESS_LINE + 2 * MIB);
		assert_contains(wire_receive(fd), "it is over 16 MiB");
		assert_string_equal(wire_receive(fd), "");
	}
}

static void a_users_connections_share_one_budget(void **state)
{
	Rig *rig = *state;
	const char *start =
		format("{\"id\":1,\"method\":\"initialize\",\"a\":[\"%*s", 12 * MIB, "");
	int fds[16], refused = 0;

	need_plain_malloc();
	rig_start_agentd(rig, NULL);

	int64_t before = mebibytes(rig->agentd, "VmRSS");

	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		assert_true(write_all(fds[i] = dial(rig->socket), start, strlen(start)));
	assert_in_range(mebibytes(rig->agentd, "VmRSS"), 0, before + BUFFER_LIMIT / MIB + 8);
	assert_string_equal(editor_call(editor_connect(rig), "initialize", NULL), "ok");

	/* With the start of another line, so that no buffer is ever empty. */
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
		assert_true(write_all(fds[i], "\"]}\n{", 5));
		refused += strstr(wire_receive(fds[i]), "unfinished messages are over") != NULL;
	}
	assert_in_range(refused, 10, 12);
	assert_eventually(mebibytes(rig->agentd, "VmRSS") < before + 8);
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		close(fds[i]);
}

static void ignore(void *context, json_t *result, const GError *error)
{
}

static json_t *large_note(const Editor *editor, size_t bytes)
{
	g_autofree char *text = g_strnfill(bytes, 'x');

	return json_pack("{s:s, s:s}", "sessionId", editor->session, "text", text);
}

static json_t *many_values(const Editor *editor)
{
	json_t *values = json_array();

	for (int i = 0; i < 100000; i++)
		json_array_append_new(values, json_object());
	return json_pack("{s:s, s:o}", "sessionId", editor->session, "values", values);
}

static void requests_that_wait_count_against_their_user(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, "{'cut': 1, 'hang': true}");
	rpc_request(editor->rpc, "session/prompt",
	            quoted_json("{'sessionId': '%s', 'prompt': [{'type': 'text', 'text': 'Go'}]}",
	                        editor->session),
	            ignore, NULL);
	for (int i = 0; i < 3; i++) {
		rpc_request(editor->rpc, ACP_COMPACT, many_values(editor), ignore, NULL);
		rpc_flush(editor->rpc);
	}
	assert_contains(editor_call(editor, "session/list", NULL), "hold over 64 MiB already");
	editor_cancel(editor);
	assert_eventually(text_equal(editor_call(editor, "session/list", NULL), "ok"));
}

static void open_conversations_count_against_their_user(void **state)
{
	Rig *rig = *state;
	Editor *editor = editor_start(rig, WORDS("agent.history_per_user=2M"));
	Editor *other = editor_start(rig, NULL);

	assert_string_equal(editor_call(other, ACP_NOTE, large_note(other, MIB)), "ok");
	assert_string_equal(editor_call(editor, ACP_NOTE, large_note(editor, MIB)), "ok");
	assert_contains(editor_prompt(editor, "Go"),
	                "hold over 2 MiB, which is agent.history_per_user");
	assert_string_equal(editor_call(editor, "session/close", NULL), "ok");
	assert_string_equal(editor_new_session(editor, rig->scratch->workspace), "ok");
	assert_eventually(text_equal(editor_call(editor, ACP_NOTE, large_note(editor, 1)), "ok"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_message_of_too_many_values_is_refused_and_memory_comes_back),
		rig_test(a_line_that_never_ends_is_refused_and_its_connection_closed),
		rig_test(a_users_connections_share_one_budget),
		rig_test(requests_that_wait_count_against_their_user),
		rig_test(open_conversations_count_against_their_user),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
