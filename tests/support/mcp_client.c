#include "tests/support/mcp_client.h"

#include "common/meta.h"
#include "common/socket.h"
#include "tests/support/wire.h"

static void on_progress(void *owner, json_t *params)
{
	g_string_append(((Client *)owner)->progress, json_get_text(params, "message"));
}

static void on_question(void *owner, json_t *id, json_t *params)
{
	Client *client = owner;

	json_decref(client->question);
	client->question = json_incref(params);
	json_decref(client->question_id);
	client->question_id = json_incref(id);
	client->questions++;
	if (client->answer)
		client_answer(client, client->answer, client->scope);
}

void client_answer(Client *client, const char *action, const char *scope)
{
	rpc_reply(client->rpc, client->question_id,
	          json_pack("{s:s, s:{s:o*, s:s*}}", "action", action, "content", "approve",
	                    scope ? json_true() : NULL, "scope", scope));
}

static void on_notice(void *owner, json_t *params)
{
	g_string_append(((Client *)owner)->notices, json_get_text(params, "text"));
}

static const struct rpc_service service = {
	.methods =
		(const struct rpc_method[]){
			{ "notifications/progress", .notification = on_progress },
			{ "elicitation/create", .request = on_question },
			{ METHOD_NOTICE, .notification = on_notice },
			{ 0 },
		},
};

static void free_result(void *data)
{
	Result *result = data;

	g_free(result->text);
	json_decref(result->json);
	g_free(result);
}

Client *client_open(int fd, json_t *params)
{
	g_autoptr(GError) error = NULL;
	Client *client = g_new0(Client, 1);
	json_t *hello = json_pack("{s:s, s:{}, s:{s:s, s:s}}", "protocolVersion", "2025-11-25",
	                          "capabilities", "clientInfo", "name", "tests", "version", "1");

	if (params)
		json_object_update_new(hello, params);
	client->socket = fd;
	client->progress = g_string_new(NULL);
	client->notices = g_string_new(NULL);
	client->results = g_ptr_array_new_with_free_func(free_result);
	assert_true(sd_event_new(&client->loop) >= 0);
	client->rpc = rpc_new(client->loop, fd, fd, &service, client, &error);
	assert_no_error(error);
	client->hello = rpc_call(client->rpc, "initialize", hello, &error);
	assert_no_error(error);
	rpc_notify(client->rpc, "notifications/initialized", NULL);
	return client;
}

Client *client_start(Scratch *scratch, const char *const *flags)
{
	pid_t server = 0;
	Client *client = client_open(wire_start(scratch, flags, &server), NULL);

	client->server = server;
	return client;
}

Client *client_connect(const char *socket, json_t *params)
{
	int fd = -1;

	assert_eventually(fd >= 0 || socket_connect(socket, &fd, NULL));
	return client_open(fd, params);
}

void client_free(Client *client)
{
	pid_t server = client->server;

	rpc_free(client->rpc);
	sd_event_unref(client->loop);
	json_decref(client->hello);
	json_decref(client->question);
	json_decref(client->question_id);
	g_string_free(client->notices, true);
	g_string_free(client->progress, true);
	g_ptr_array_unref(client->results);
	g_free(client);
	if (server)
		assert_int_equal(stop_program(server, 0), 0);
}

static void on_result(void *context, json_t *json, const GError *error)
{
	Result *result = context;
	GString *text = g_string_new(error ? error->message : "");
	json_t *block;
	size_t i;

	json_array_foreach (json_object_get(json, "content"), i, block)
		if (text_equal(json_get_text(block, "type"), "text")) {
			assert_non_null(json_get_text(block, "text")); /* so it has no NUL */
			g_string_append(text, json_get_text(block, "text"));
		}
	assert_false(text_is_blank(text->str));
	result->done = true;
	result->is_error = error || json_is_true(json_object_get(json, "isError"));
	result->text = g_string_free(text, false);
	result->json = json_incref(json);
}

Result *begin_call(Client *client, const char *name, json_t *arguments)
{
	Result *result = g_new0(Result, 1);

	assert_non_null(arguments);
	g_ptr_array_add(client->results, result);
	result->id =
		rpc_request(client->rpc, "tools/call",
	                    json_pack("{s:s, s:o, s:{s:i}}", "name", name, "arguments", arguments,
	                              "_meta", "progressToken", client->results->len),
	                    on_result, result);
	assert_true(result->id);
	return result;
}

Result *await(Client *client, Result *result)
{
	while (!result->done)
		assert_true(sd_event_run(client->loop, UINT64_MAX) >= 0);
	return result;
}

void check_result(const Result *result, bool is_error, const char *part, const char *file, int line)
{
	check_contains(result->text, part, true, file, line);
	if (result->is_error == is_error)
		return;
	fprintf(stderr, "expected %s, but got:\n%.4000s\n", is_error ? "an error" : "success",
	        result->text);
	_fail(file, line);
}

json_t *audit_records(Scratch *scratch)
{
	const char *log = host_shell(scratch, format("cat '%s'/audit/*.jsonl", scratch->state));
	g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
	json_t *records = json_array();

	for (char **line = lines; *line && **line; line++)
		assert_int_equal(
			json_array_append_new(records, json_loads(*line, JSON_ALLOW_NUL, NULL)), 0);
	return records;
}
