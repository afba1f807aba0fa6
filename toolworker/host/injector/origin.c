#include "toolworker/host/injector/origin.h"

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "common/socket.h"
#include "common/text.h"
#include "toolworker/shared/network.h"

enum {
	HANDSHAKE_SECONDS = 60,
	HANG_UP_CHECK_MS = 500,
	READ_AHEAD = 256 << 10,
	/* Of a reply that comes while the request is still being sent. */
	LARGEST_EARLY_REPLY = 4 << 20,
};

struct Origin {
	int line, client;
	int server;   /* libcurl's latest, which it may have closed; or -1 */
	CURLM *multi; /* keeps the connection from one request to the next */

	struct transfer {
		CURL *easy;
		struct curl_slist *headers;
		const Redactor *redactor;
		const char *unsent;
		size_t unsent_length, head_size;
		bool is_sent, has_head, is_done;
		struct reply reply;
		GString *body;  /* received and redacted, and not yet passed on */
		size_t decided; /* how much of that may be */
		CURLcode result;
		char problem[CURL_ERROR_SIZE];
		const char *excess; /* the limit for which we ended it */
	} now;
};

static X509_STORE *trusted;

bool origins_trust(const char *bundle, GError **error)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
	    !g_str_has_prefix(curl_version_info(CURLVERSION_NOW)->ssl_version ?: "", "OpenSSL/"))
		return failure(error, "credentials need a libcurl that is built on OpenSSL");
	trusted = X509_STORE_new();
	return (trusted && X509_STORE_load_file(trusted, bundle) &&
	        X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN)) ||
	       failure(error, "cannot read any certificate from %s", bundle);
}

/* libcurl would read the bundle again for each connection. */
static CURLcode on_tls(CURL *easy G_GNUC_UNUSED, void *context, void *unused G_GNUC_UNUSED)
{
	return SSL_CTX_set1_verify_cert_store(context, trusted) ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

static curl_socket_t on_open(void *data, curlsocktype purpose G_GNUC_UNUSED,
                             struct curl_sockaddr *address G_GNUC_UNUSED)
{
	Origin *origin = data;
	char reply;

	origin->server = -1;
	if (json_write_line(origin->line, json_pack("{s:b}", "dial", true)))
		socket_receive_fd(origin->line, &reply, &origin->server);
	return origin->server;
}

static int on_opened(void *unused G_GNUC_UNUSED, curl_socket_t socket G_GNUC_UNUSED,
                     curlsocktype purpose G_GNUC_UNUSED)
{
	return CURL_SOCKOPT_ALREADY_CONNECTED;
}

/* libcurl 7.88 calls connect() all the same, and gives up when that fails. This one takes the place
 * of the C library's, which the injector may not use: it only says whether there is a peer. */
int connect(int fd, __CONST_SOCKADDR_ARG addr G_GNUC_UNUSED, socklen_t len G_GNUC_UNUSED)
{
	struct sockaddr peer;

	return getpeername(fd, &peer, &(socklen_t){ sizeof peer });
}

static size_t on_read(char *buffer, size_t size, size_t count, void *data)
{
	struct transfer *now = data;
	size_t length = MIN(size * count, now->unsent_length);

	if (length == 0)
		return now->is_sent ? 0 : CURL_READFUNC_PAUSE;
	memcpy(buffer, now->unsent, length);
	now->unsent += length;
	now->unsent_length -= length;
	return length;
}

/* libcurl decodes what was compressed, or else fails, so that no secret passes unseen. */
static void take_head(struct transfer *now)
{
	curl_off_t length = LENGTH_UNKNOWN;
	struct curl_header *each = NULL;
	bool is_decoded = false;

	while ((each = curl_easy_nextheader(now->easy, CURLH_HEADER, -1, each))) {
		g_autofree char *name = g_strdup(each->name), *value = g_strdup(each->value);
		bool is_encoding = g_ascii_strcasecmp(name, "Content-Encoding") == 0;

		is_decoded |= is_encoding;
		now->reply.was_redacted |= redact(now->redactor, name, strlen(name));
		now->reply.was_redacted |= redact(now->redactor, value, strlen(value));
		/* Alt-Svc would send the client past us. */
		if (!is_encoding && !header_is_hop_by_hop(name) &&
		    g_ascii_strcasecmp(name, "Alt-Svc") != 0)
			headers_add(now->reply.headers, name, value);
	}
	curl_easy_getinfo(now->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	now->reply.length = is_decoded ? LENGTH_UNKNOWN : length;
	now->has_head = true;
}

static size_t on_header(char *line, size_t size, size_t count, void *data)
{
	struct transfer *now = data;
	long status = 0;

	if ((now->head_size += size * count) > LARGEST_HEAD) {
		now->excess = "the reply's head is over 64 KiB";
		return 0;
	}
	curl_easy_getinfo(now->easy, CURLINFO_RESPONSE_CODE, &status);
	if (!now->has_head && status >= 200 && (*line == '\r' || *line == '\n')) {
		now->reply.status = (int)status;
		take_head(now);
	}
	return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data)
{
	struct transfer *now = data;
	GString *body = now->body;

	if (now->is_sent && now->decided >= READ_AHEAD)
		return CURL_WRITEFUNC_PAUSE;
	if (body->len > LARGEST_EARLY_REPLY) {
		now->excess = "over 4 MiB of the reply came before the request had ended";
		return 0;
	}
	g_string_append_len(body, bytes, size * count);
	now->reply.was_redacted |=
		redact(now->redactor, body->str + now->decided, body->len - now->decided);
	now->decided = body->len - redactor_undecided(now->redactor, body->str + now->decided,
	                                              body->len - now->decided);
	return size * count;
}

Origin *origin_new(int line, int client)
{
	return g_memdup2(&(Origin){ line, client, .server = -1 }, sizeof(Origin));
}

void origin_free(Origin *origin)
{
	origin_end(origin);
	curl_multi_cleanup(origin->multi);
	g_free(origin);
}

/* libcurl writes Host from the connection's own, so a request cannot name another site. */
static struct curl_slist *list_headers(const Request *request)
{
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");

	if (!headers_find(request->headers, "Accept"))
		list = curl_slist_append(list, "Accept:");
	for (size_t i = 0; i < request->headers->len; i++) {
		const struct header *header = request->headers->pdata[i];
		g_autofree char *line =
			g_strconcat(header->name, *header->value ? ": " : ";", header->value, NULL);

		if (!header_is_hop_by_hop(header->name) &&
		    g_ascii_strcasecmp(header->name, "Host") != 0 &&
		    g_ascii_strcasecmp(header->name, "Accept-Encoding") != 0)
			list = curl_slist_append(list, line);
	}
	return list;
}

/* Redirects stay off. The proxy makes each connection; the address here only spares a look-up. */
static bool configure(Origin *origin, const Request *request, int64_t body_length)
{
	static struct curl_slist anywhere = { "::127.0.0.1:" };
	struct transfer *now = &origin->now;
	g_autofree char *host = endpoint_text(&request->host);
	g_autofree char *url = g_strdup_printf("https://%s/", host);
	bool is_head = text_equal(request->method, "HEAD");

#define SET(option, value) (curl_easy_setopt(now->easy, CURLOPT_##option, value) == CURLE_OK)
	curl_easy_setopt(now->easy, CURLOPT_CAPATH, NULL); /* not in every build */
	return SET(URL, url) && SET(REQUEST_TARGET, request->target) &&
	       SET(CUSTOMREQUEST, request->method) && SET(HTTPHEADER, now->headers) &&
	       SET(UPLOAD, (long)(body_length != NO_BODY && !is_head)) &&
	       SET(NOBODY, (long)is_head) &&
	       SET(INFILESIZE_LARGE, (curl_off_t)MAX(body_length, LENGTH_UNKNOWN)) &&
	       SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(ACCEPT_ENCODING, "identity") &&
	       SET(SSL_VERIFYPEER, 1L) && SET(SSL_VERIFYHOST, 2L) && SET(CAINFO, NULL) &&
	       SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) && SET(SSL_CTX_FUNCTION, on_tls) &&
	       SET(PROXY, "") && SET(CONNECT_TO, &anywhere) && SET(NOSIGNAL, 1L) &&
	       SET(CONNECTTIMEOUT, (long)HANDSHAKE_SECONDS) && SET(TCP_KEEPALIVE, 1L) &&
	       SET(OPENSOCKETFUNCTION, on_open) && SET(OPENSOCKETDATA, origin) &&
	       SET(SOCKOPTFUNCTION, on_opened) && SET(ERRORBUFFER, now->problem) &&
	       SET(READFUNCTION, on_read) && SET(READDATA, now) && SET(HEADERFUNCTION, on_header) &&
	       SET(HEADERDATA, now) && SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, now);
#undef SET
}

bool origin_begin(Origin *origin, const Request *request, int64_t body_length,
                  const Redactor *redactor, GError **error)
{
	/* A body cannot be sent twice, and libcurl 7.88 overlooks that a host has said goodbye. */
	if (origin->server < 0 || poll(&(struct pollfd){ origin->server, POLLIN }, 1, 0) != 0) {
		curl_multi_cleanup(origin->multi);
		origin->multi = curl_multi_init();
	}
	origin->now = (struct transfer){ .easy = curl_easy_init(),
		                         .headers = list_headers(request),
		                         .redactor = redactor,
		                         .reply.headers = headers_new(),
		                         .body = g_string_new(NULL) };
	return (origin->now.easy && configure(origin, request, body_length) &&
	        curl_multi_add_handle(origin->multi, origin->now.easy) == CURLM_OK) ||
	       failure(error, "cannot set up libcurl");
}

static void finish(struct transfer *now, CURLcode result)
{
	now->is_done = true;
	now->result = result;
	if (result == CURLE_OK) /* a reply that was cut may end in most of a secret */
		now->decided = now->body->len;
}

/* Runs libcurl until `is_met`, or the end of the transfer. */
static void run_until(Origin *origin, bool (*is_met)(const struct transfer *now))
{
	struct transfer *now = &origin->now;
	int count;

	if (now->is_done || is_met(now))
		return;
	/* It fails if there is no connection yet, and then nothing is paused. */
	if (curl_easy_pause(now->easy, CURLPAUSE_CONT) == CURLE_WRITE_ERROR)
		return finish(now, CURLE_WRITE_ERROR);
	while (curl_multi_perform(origin->multi, &count) == CURLM_OK) {
		const CURLMsg *done = curl_multi_info_read(origin->multi, &count);

		if (done)
			return finish(now, done->data.result);
		if (is_met(now))
			return;
		if (poll(&(struct pollfd){ origin->client, POLLRDHUP }, 1, 0) > 0)
			break;
		curl_multi_poll(origin->multi, NULL, 0, HANG_UP_CHECK_MS, NULL);
	}
	finish(now, CURLE_ABORTED_BY_CALLBACK);
}

static bool has_sent_all(const struct transfer *now)
{
	return now->unsent_length == 0;
}

static bool has_head(const struct transfer *now)
{
	return now->has_head;
}

static bool has_bytes(const struct transfer *now)
{
	return now->decided > 0;
}

/* libcurl's words may quote the host's. */
static bool explain(struct transfer *now, GError **error)
{
	redact(now->redactor, now->problem, strlen(now->problem));
	set_failure(error, now->result == CURLE_ABORTED_BY_CALLBACK ? ECANCELED : 0, "%s%s",
	            now->excess
	                    ?: *now->problem ? now->problem
	                                     : curl_easy_strerror(now->result),
	            now->result == CURLE_PEER_FAILED_VERIFICATION
	                    ? "; the toolworker's SSL_CERT_FILE names the certificates to trust"
	                    : "");
	return false;
}

void origin_send(Origin *origin, const char *bytes, size_t length)
{
	origin->now.unsent = bytes;
	origin->now.unsent_length = length;
	run_until(origin, has_sent_all);
	origin->now.unsent_length = 0;
}

const struct reply *origin_await(Origin *origin, GError **error)
{
	origin->now.is_sent = true;
	run_until(origin, has_head);
	return origin->now.has_head || explain(&origin->now, error) ? &origin->now.reply : NULL;
}

ssize_t origin_receive(Origin *origin, char *buffer, size_t most, GError **error)
{
	struct transfer *now = &origin->now;

	run_until(origin, has_bytes);

	size_t length = MIN(most, now->decided);

	memcpy(buffer, now->body->str, length);
	g_string_erase(now->body, 0, length);
	now->decided -= length;
	return length > 0 || now->result == CURLE_OK || explain(now, error) ? (ssize_t)length : -1;
}

void origin_end(Origin *origin)
{
	struct transfer *now = &origin->now;

	if (!now->body)
		return;
	curl_multi_remove_handle(origin->multi, now->easy);
	curl_easy_cleanup(now->easy);
	curl_slist_free_all(now->headers);
	g_ptr_array_unref(now->reply.headers);
	g_string_free(now->body, true);
	*now = (struct transfer){ 0 };
}
