#include "toolworker/host/injector/server.h"

#include <microhttpd.h>
#include <netinet/in.h>

#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"
#include "toolworker/host/injector/fetcher.h"
#include "toolworker/host/injector/origin.h"
#include "toolworker/shared/network.h"
#include "toolworker/shared/outcome.h"

enum {
	CONNECTION_MEMORY = 256 << 10, /* for a request's head, a reply's, and the buffers */
	BLOCK_SIZE = 64 << 10,
	MOST_CONNECTIONS = 1024, /* the proxy's own limit is lower */
	LONGEST_LOGGED_PATH = 1024,
};

/* One request, and its reply. */
struct exchange {
	Request *request;
	Redactor *redactor;
	const struct reply *reply;
	bool has_begun, has_mentioned_redaction;
	int status; /* with `refusal`, if we answer it ourselves */
	GError *refusal;
};

struct connection {
	int line; /* to the proxy */
	struct endpoint host;
	Origin *origin;
	struct exchange now;
};

static struct {
	const GPtrArray *credentials;
	struct MHD_Daemon *daemon;
	GHashTable *arriving; /* struct connection, by the client's descriptor */
	GMutex arriving_lock;
} server;

/* Programs tend to show a status and drop the text that explains it. */
static void tell_model(const struct connection *connection, const char *text)
{
	g_autofree char *note = g_strdup_printf("%s: %.500s", connection->host.host, text);

	tell_proxy(connection->line, json_pack("{s:o}", "text", json_from_text(note)));
}

/* Without the query, which may hold a login of the jail's own. A status of 0 is before sending. */
static bool record(const struct connection *connection, const char *outcome, int status)
{
	const Request *request = connection->now.request;
	size_t length = MIN(strcspn(request->target, "?"), LONGEST_LOGGED_PATH);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autofree char *method = g_strndup(request->method, 20);

	for (size_t i = 0; i < request->used->len; i++)
		g_string_append_printf(names, "%s%s", i ? " " : "",
		                       ((struct credential *)request->used->pdata[i])->name);
	return tell_proxy(connection->line,
	                  json_pack("{s:o, s:o, s:s*, s:s*, s:i}", "method", json_from_text(method),
	                            "path", json_from_bytes(request->target, length), "credential",
	                            names->len ? names->str : NULL, "outcome", outcome, "status",
	                            status));
}

/* Even a request without a placeholder could fetch a secret that an earlier one left there. */
static bool add_secrets(struct exchange *now, GError **error)
{
	for (size_t i = 0; i < server.credentials->len; i++) {
		const struct credential *credential = server.credentials->pdata[i];
		bool is_used = g_ptr_array_find(now->request->used, credential, NULL);
		g_autofree char *secret = hosts_allow(credential->hosts, &now->request->host)
		                                  ? fetch_secret(credential, is_used ? error : NULL)
		                                  : NULL;

		if (is_used && !secret)
			return false;
		if (secret)
			redactor_add(now->redactor, secret);
		if (is_used)
			request_inject(now->request, credential, secret);
	}
	return true;
}

/* libmicrohttpd has already refused a length that is no number. */
static int64_t body_length(const Request *request)
{
	const char *length = headers_find(request->headers, "Content-Length");

	return headers_find(request->headers, "Transfer-Encoding") ? LENGTH_UNKNOWN
	       : length ? MAX(g_ascii_strtoll(length, NULL, 10), 0)
	                : NO_BODY;
}

static size_t head_size(const Request *request)
{
	size_t size = strlen(request->method) + strlen(request->target);

	for (size_t i = 0; i < request->headers->len; i++) {
		const struct header *header = request->headers->pdata[i];

		size += strlen(header->name) + strlen(header->value) + strlen(": \r\n");
	}
	return size;
}

/* Returns 0, or the status to refuse with. */
static int begin(struct connection *connection, GError **error)
{
	struct exchange *now = &connection->now;

	if (!request_check(now->request, server.credentials, error))
		return MHD_HTTP_FORBIDDEN;
	if (strcasestr(headers_find(now->request->headers, "Upgrade") ?: "", "websocket")) {
		failure(error, "a WebSocket is not carried to a credential's host");
		return MHD_HTTP_UPGRADE_REQUIRED; /* at which Codex falls back at once */
	}
	if (!record(connection, NULL, 0)) {
		failure(error, "the request cannot be put in the audit log, so it is not sent");
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	if (!add_secrets(now, error))
		return MHD_HTTP_BAD_GATEWAY;
	if (head_size(now->request) > LARGEST_HEAD) {
		failure(error, "the request's head is over %d KiB", LARGEST_HEAD >> 10);
		return MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE;
	}
	return origin_begin(connection->origin, now->request, body_length(now->request),
	                    now->redactor, error)
	               ? 0
	               : MHD_HTTP_BAD_GATEWAY;
}

/* Takes over the response. */
static enum MHD_Result respond(struct MHD_Connection *http, int status,
                               struct MHD_Response *response)
{
	enum MHD_Result result = MHD_queue_response(http, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct connection *connection, struct MHD_Connection *http)
{
	const struct exchange *now = &connection->now;
	g_autofree char *text = g_strdup_printf("agentd: %s\n", now->refusal->message);
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);

	record(connection, now->status == MHD_HTTP_BAD_GATEWAY ? OUTCOME_ERROR : OUTCOME_DENIED,
	       now->status);
	if (now->refusal->code != ECANCELED)
		tell_model(connection, now->refusal->message);
	MHD_add_response_header(response, "Content-Type", "text/plain");
	return respond(http, now->status, response);
}

static void mention_redaction(struct connection *connection)
{
	struct exchange *now = &connection->now;

	if (now->reply->was_redacted && !now->has_mentioned_redaction)
		tell_model(connection, "a credential in the reply was replaced with asterisks");
	now->has_mentioned_redaction = now->reply->was_redacted;
}

static ssize_t on_room(void *data, uint64_t position G_GNUC_UNUSED, char *buffer, size_t most)
{
	struct connection *connection = data;
	g_autoptr(GError) error = NULL;
	ssize_t length = origin_receive(connection->origin, buffer, most, &error);

	mention_redaction(connection); /* before the client has the last byte, and its call ends */
	if (error && error->code != ECANCELED)
		tell_model(connection, error->message);
	return length > 0 ? length
	       : error    ? MHD_CONTENT_READER_END_WITH_ERROR
	                  : MHD_CONTENT_READER_END_OF_STREAM;
}

static enum MHD_Result pass_reply(struct connection *connection, struct MHD_Connection *http)
{
	const struct reply *reply = connection->now.reply;
	struct MHD_Response *response = MHD_create_response_from_callback(
		reply->length < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)reply->length, BLOCK_SIZE, on_room,
		connection, NULL);

	for (size_t i = 0; i < reply->headers->len; i++) {
		const struct header *header = reply->headers->pdata[i];

		MHD_add_response_header(response, header->name, header->value);
	}
	record(connection, OUTCOME_OK, reply->status);
	mention_redaction(connection);
	return respond(http, reply->status, response);
}

static enum MHD_Result on_header(void *headers, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                 const char *name, const char *value)
{
	headers_add(headers, name, value ?: "");
	return MHD_YES;
}

/* Called for the head, for each piece of the body, and once more. A refusal waits for that last
 * call, or a client that is still sending would see only a broken connection. */
static enum MHD_Result on_request(void *unused G_GNUC_UNUSED, struct MHD_Connection *http,
                                  const char *path G_GNUC_UNUSED, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *bytes,
                                  size_t *length, void **context)
{
	struct connection *connection = *context;

	if (!connection)
		return MHD_NO;

	struct exchange *now = &connection->now;

	if (!now->has_begun) {
		now->has_begun = true;
		now->request->method = g_strdup(method);
		MHD_get_connection_values(http, MHD_HEADER_KIND, on_header, now->request->headers);
		now->status = begin(connection, &now->refusal);
		return MHD_YES;
	}
	if (*length > 0) {
		if (!now->refusal)
			origin_send(connection->origin, bytes, *length);
		*length = 0;
		return MHD_YES;
	}
	if (!now->refusal && !(now->reply = origin_await(connection->origin, &now->refusal)))
		now->status = MHD_HTTP_BAD_GATEWAY;
	return now->reply ? pass_reply(connection, http) : refuse(connection, http);
}

static void end_exchange(struct connection *connection)
{
	struct exchange *now = &connection->now;

	origin_end(connection->origin);
	g_clear_pointer(&now->request, request_free);
	g_clear_pointer(&now->redactor, redactor_free);
	g_clear_error(&now->refusal);
	*now = (struct exchange){ 0 };
}

/* Only here is the target seen as it was sent. */
static void *on_target(void *unused G_GNUC_UNUSED, const char *target, struct MHD_Connection *http)
{
	struct connection *connection =
		MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

	if (!connection)
		return NULL;
	end_exchange(connection);
	connection->now.request = request_new(&connection->host, target ?: "");
	connection->now.redactor = redactor_new();
	return connection;
}

static void on_completed(void *unused G_GNUC_UNUSED, struct MHD_Connection *http G_GNUC_UNUSED,
                         void **context, enum MHD_RequestTerminationCode why G_GNUC_UNUSED)
{
	if (*context)
		end_exchange(*context);
}

static void connection_free(void *data)
{
	struct connection *connection = data;

	end_exchange(connection);
	origin_free(connection->origin);
	close(connection->line);
	g_free(connection);
}

static void on_connection(void *unused G_GNUC_UNUSED, struct MHD_Connection *http, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_clear_pointer(context, connection_free);
		return;
	}

	int client = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	hold_lock(&server.arriving_lock);
	g_hash_table_steal_extended(server.arriving, GINT_TO_POINTER(client), NULL, context);
}

bool server_start(const GPtrArray *credentials, const char *certificate, const char *key,
                  GError **error)
{
	server.credentials = credentials;
	server.arriving = g_hash_table_new_full(NULL, NULL, NULL, connection_free);
	/* clang-format off */
	server.daemon = MHD_start_daemon(
		MHD_USE_TLS | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_THREAD_PER_CONNECTION |
			MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_SUPPRESS_DATE_NO_CLOCK,
		0, NULL, NULL, on_request, NULL,
		MHD_OPTION_HTTPS_MEM_CERT, certificate,
		MHD_OPTION_HTTPS_MEM_KEY, key,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
		MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
		MHD_OPTION_END);
	/* clang-format on */
	return server.daemon || failure(error, "cannot start libmicrohttpd with TLS");
}

void server_take(int line)
{
	struct connection *connection = g_new0(struct connection, 1);
	struct endpoint *host = &connection->host;
	int client = -1;
	char tag;

	if (read(line, host, sizeof *host) == sizeof *host &&
	    memchr(host->host, '\0', sizeof host->host))
		socket_receive_fd(line, &tag, &client);
	connection->line = line;
	connection->origin = origin_new(line, client);
	if (client < 0)
		return connection_free(connection);
	g_mutex_lock(&server.arriving_lock);
	g_hash_table_insert(server.arriving, GINT_TO_POINTER(client), connection);
	g_mutex_unlock(&server.arriving_lock);

	struct sockaddr_in anyone = { AF_INET };

	if (!MHD_add_connection(server.daemon, client, (struct sockaddr *)&anyone, sizeof anyone)) {
		hold_lock(&server.arriving_lock);
		g_hash_table_remove(server.arriving, GINT_TO_POINTER(client));
	}
}
