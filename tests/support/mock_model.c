#include "tests/support/mock_model.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/files.h"
#include "tests/support/mock_rules.h"

struct MockModel {
	int listener;
	char *url;
	GThread *acceptor;

	GMutex mutex; /* over the rest */
	GPtrArray *connections;
	GPtrArray *requests;
	json_t *queue;
	json_t *summary;
	json_t *models;
	GPtrArray *lookups;
	enum imitation imitation;
	size_t size_limit;
	GString *broken_rules;
};

struct connection {
	MockModel *mock;
	int fd;
	GThread *thread;
};

#define LOCK(mock) g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&(mock)->mutex)

json_t *quoted_json(const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	json_error_t problem;
	json_t *value = json_loads(g_strdelimit(text, "'", '"'), JSON_ALLOW_NUL, &problem);

	if (!value)
		g_error("%s: %s", text, problem.text);
	return value;
}

static const char *body_of(const char *request)
{
	const char *gap = strstr(request, "\r\n\r\n");

	return gap ? gap + strlen("\r\n\r\n") : NULL;
}

static bool is_whole(const GString *request)
{
	const char *body = body_of(request->str);
	const char *length = body ? strcasestr(request->str, "\r\ncontent-length:") : NULL;

	return body && (!length || request->str + request->len - body >=
	                                   g_ascii_strtoll(strchr(length, ':') + 1, NULL, 10));
}

static char *read_request(int fd)
{
	g_autoptr(GString) request = g_string_new(NULL);

	while (!is_whole(request))
		if (read_some(fd, request, 1 << 16) <= 0)
			return NULL;
	return g_string_free(g_steal_pointer(&request), false);
}

static json_t *refusal(int status, const char *message)
{
	return json_pack("{s:i, s:o}", "status", status, "error", json_from_text(message));
}

static bool has_key(const char *request)
{
	return strstr(request, "\r\nx-api-key: " MOCK_KEY "\r\n") ||
	       strstr(request, "\r\nAuthorization: Bearer " MOCK_KEY "\r\n");
}

static json_t *choose_reply(MockModel *mock, const struct mock_dialect *dialect,
                            const char *request, const json_t *body)
{
	g_autoptr(GError) broken = NULL;

	if (!g_str_has_prefix(request, dialect->request_line))
		return refusal(404, "no such endpoint");
	if (dialect->needs_key && !has_key(request))
		return refusal(401, "invalid x-api-key");
	if (!dialect->check(body, &broken)) {
		g_string_append_printf(mock->broken_rules, "%s\n", broken->message);
		return refusal(400, broken->message);
	}
	if (!mock_check_imitation(mock->imitation, request, body, &broken))
		return refusal(400, broken->message);
	if (strlen(body_of(request)) > mock->size_limit)
		return refusal(400, "prompt is too long");
	if (mock->summary && !json_object_get(body, "tools"))
		return json_copy(mock->summary);

	json_t *next = json_copy(json_array_get(mock->queue, 0));

	json_array_remove(mock->queue, 0);
	return next ?: refusal(400, "the mock has no reply left");
}

/* Takes `request`. */
static json_t *describe_models(MockModel *mock, char *request, GString *content)
{
	LOCK(mock);
	json_auto_t *all = json_pack("{s:O*}", "data", mock->models);
	json_t *found = mock->models && g_str_has_prefix(request, "GET /v1/models ") ? all : NULL,
	       *model;
	size_t i;

	json_array_foreach (mock->models, i, model) {
		g_autofree char *line =
			g_strdup_printf("GET /v1/models/%s ", json_get_text(model, "id"));

		found = g_str_has_prefix(request, line) ? model : found;
	}
	g_ptr_array_add(mock->lookups, request);
	json_append(content, found ?: json_null());
	return json_pack("{s:i}", "status", found ? 200 : 404);
}

static const struct mock_dialect *dialect_of(const char *request)
{
	if (g_str_has_prefix(request, mock_responses.request_line))
		return &mock_responses;
	return g_str_has_prefix(request, mock_openai.request_line) ? &mock_openai : &mock_anthropic;
}

/* Takes `request`. Returns the reply that the response was made from. */
static json_t *compose(MockModel *mock, char *request, GString *content)
{
	const struct mock_dialect *dialect = dialect_of(request);
	json_auto_t *body = json_loads(body_of(request), JSON_ALLOW_NUL, NULL);
	LOCK(mock);
	json_t *reply = choose_reply(mock, dialect, request, body);
	json_auto_t *api_error = json_pack("{s:s, s:{s:O*}}", "type", "error", "error", "message",
	                                   json_object_get(reply, "error"));

	g_ptr_array_add(mock->requests, request);
	json_object_update_missing_new(reply,
	                               json_pack("{s:i}", "input", (int)strlen(request) / 4));
	if (json_object_get(reply, "stream"))
		g_string_append(content, json_get_text(reply, "stream"));
	else if (json_object_get(reply, "status"))
		json_append(content, api_error);
	else
		dialect->stream(content, body, reply, mock->requests->len);
	return reply;
}

/* False if the connection is to be closed. */
static bool respond(struct connection *connection, char *request)
{
	g_autoptr(GString) content = g_string_new(NULL);
	json_auto_t *reply = (g_str_has_prefix(request, "GET ") ? describe_models : compose)(
		connection->mock, request, content);
	const char *header = json_get_text(reply, "header");
	json_int_t status = json_get_integer(reply, "status"), cut = json_get_integer(reply, "cut");
	g_autofree char *head = g_strdup_printf(
		"HTTP/1.1 %lld -\r\n%s%scontent-type: %s\r\ncontent-length: %zu\r\n\r\n",
		status ?: 200, header ?: "", header ? "\r\n" : "",
		status ? "application/json" : "text/event-stream", content->len);

	if (cut)
		g_string_truncate(content,
		                  cut > 0 ? (size_t)cut % content->len : content->len + cut);
	g_string_prepend(content, head);
	return write_all(connection->fd, content->str, content->len) &&
	       (!cut || json_is_true(json_object_get(reply, "hang")));
}

static void *converse(void *data)
{
	struct connection *connection = data;
	char *request;

	do
		request = read_request(connection->fd);
	while (request && respond(connection, request));
	shutdown(connection->fd, SHUT_RDWR);
	return NULL;
}

static void *accept_all(void *data)
{
	MockModel *mock = data;

	for (int fd; (fd = TEMP_FAILURE_RETRY(accept4(mock->listener, 0, 0, SOCK_CLOEXEC))) >= 0;) {
		struct connection *connection = g_new(struct connection, 1);
		LOCK(mock);

		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		*connection = (struct connection){ mock, fd };
		connection->thread = g_thread_new("mock connection", converse, connection);
		g_ptr_array_add(mock->connections, connection);
	}
	return NULL;
}

static void end_connection(void *data)
{
	struct connection *connection = data;

	shutdown(connection->fd, SHUT_RDWR);
	g_thread_join(connection->thread);
	close(connection->fd);
	g_free(connection);
}

MockModel *mock_model_start(Scratch *scratch)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	MockModel *mock = g_new(MockModel, 1);

	*mock = (MockModel){
		.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
		.connections = g_ptr_array_new_with_free_func(end_connection),
		.requests = g_ptr_array_new_with_free_func(g_free),
		.queue = json_array(),
		.models = quoted_json("[{'id': 'mock'}]"),
		.lookups = g_ptr_array_new_with_free_func(g_free),
		.size_limit = SIZE_MAX,
		.broken_rules = g_string_new(NULL),
	};
	g_mutex_init(&mock->mutex);
	assert_int_equal(bind(mock->listener, (struct sockaddr *)&address, sizeof address), 0);
	assert_int_equal(listen(mock->listener, SOMAXCONN), 0);
	getsockname(mock->listener, (struct sockaddr *)&address, &(socklen_t){ sizeof address });
	mock->url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));
	mock->acceptor = g_thread_new("mock model", accept_all, mock);

	scratch_setenv(scratch, "ANTHROPIC_BASE_URL", mock->url);
	scratch_setenv(scratch, "OPENAI_BASE_URL", format("%s/v1", mock->url));
	scratch_setenv(scratch, "ANTHROPIC_API_KEY", MOCK_KEY);
	return mock;
}

void mock_model_free(MockModel *mock)
{
	shutdown(mock->listener, SHUT_RDWR);
	g_thread_join(mock->acceptor);
	close(mock->listener);
	g_ptr_array_unref(mock->connections);

	const char *broken_rules = until_teardown(g_string_free(mock->broken_rules, false));

	g_ptr_array_unref(mock->requests);
	json_decref(mock->queue);
	json_decref(mock->models);
	g_ptr_array_unref(mock->lookups);
	json_decref(mock->summary);
	g_mutex_clear(&mock->mutex);
	g_free(mock->url);
	g_free(mock);
	assert_string_equal(broken_rules, "");
}

const char *mock_url(const MockModel *mock)
{
	return mock->url;
}

void mock_queue(MockModel *mock, json_t *reply)
{
	LOCK(mock);

	json_array_append_new(mock->queue, reply);
}

void mock_forget(MockModel *mock)
{
	LOCK(mock);

	json_array_clear(mock->queue);
}

void mock_summarise_with(MockModel *mock, json_t *reply)
{
	LOCK(mock);

	json_decref(mock->summary);
	mock->summary = reply;
}

void mock_list_models(MockModel *mock, json_t *models)
{
	LOCK(mock);

	json_decref(mock->models);
	mock->models = models;
}

const char *mock_lookups(MockModel *mock)
{
	LOCK(mock);
	GString *all = g_string_new(NULL);

	for (unsigned i = 0; i < mock->lookups->len; i++)
		g_string_append(all, mock->lookups->pdata[i]);
	return until_teardown(g_string_free(all, false));
}

void mock_imitate(MockModel *mock, enum imitation imitation)
{
	LOCK(mock);

	mock->imitation = imitation;
}

void mock_limit_size(MockModel *mock, size_t bytes)
{
	LOCK(mock);

	mock->size_limit = bytes;
}

size_t mock_request_count(MockModel *mock)
{
	LOCK(mock);

	return mock->requests->len;
}

size_t mock_connection_count(MockModel *mock)
{
	LOCK(mock);

	return mock->connections->len;
}

const char *mock_request(MockModel *mock, int index)
{
	size_t count = mock_request_count(mock), at = index < 0 ? count + index : (size_t)index;

	assert_true(at < count);

	LOCK(mock);

	return mock->requests->pdata[at];
}

json_t *mock_request_json(MockModel *mock, int index)
{
	return json_loads(body_of(mock_request(mock, index)), JSON_ALLOW_NUL, NULL);
}
