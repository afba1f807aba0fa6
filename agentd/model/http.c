#include "agentd/model/http.h"

#include <curl/curl.h>

#include "agentd/model/endpoint.h"
#include "agentd/model/reply.h"

enum {
	CONNECT_TIMEOUT_S = 30,
	GET_TIMEOUT_S = 10, /* for the list of models; then the defaults serve that turn */
	EXCERPT_LIMIT = 16 << 10,
	DOCUMENT_LIMIT = 8 << 20,
	RESPONSE_LIMIT = 128 << 20, /* a larger response fails the request */
	LONGEST_POLL_MS = 60 * 1000,
};

struct Http {
	const Settings *settings;
	struct caller *caller;
	CURLM *multi; /* holds the connection */
	CURL *easy;
	struct curl_slist *headers;

	/* Of the request under way. */
	Events *events; /* null for a GET */
	GString *excerpt;
	size_t received;
	GError *refusal; /* why we broke it off */
	char problem[CURL_ERROR_SIZE];
};

static bool take_bytes(Http *http, const char *bytes, size_t length, GError **error)
{
	size_t room = (http->events ? EXCERPT_LIMIT : DOCUMENT_LIMIT) - http->excerpt->len;

	g_string_append_len(http->excerpt, bytes, MIN(length, room));
	http->received += length;
	if (http->received > RESPONSE_LIMIT)
		return failure(error, "the model's response is over %d MiB", RESPONSE_LIMIT >> 20);
	return http_status(http) != 200 || !http->events ||
	       events_feed(http->events, bytes, length, error);
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *data)
{
	Http *http = data;

	return take_bytes(http, bytes, size * count, &http->refusal) ? size * count : 0;
}

/* Redirects stay off, so the key goes to the configured address alone. */
static bool configure(Http *http)
{
	const Config *config = http->settings->config;
	const char *ca_file = http->settings->ca_file;
	long patience = MIN(config->model.timeout, INT32_MAX / 1000);
	CURL *easy = http->easy;

	/* Or the system's folder is trusted too. It fails only where libcurl reads no folders. */
	if (config->model.ca_file)
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	return !(curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
	         curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->headers) ||
	         curl_easy_setopt(easy, CURLOPT_USERAGENT, "agentd/" AGENTD_VERSION) ||
	         curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
	         curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) ||
	         curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S) ||
	         curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
	         curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, patience) ||
	         curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, http->problem) ||
	         curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes) ||
	         curl_easy_setopt(easy, CURLOPT_WRITEDATA, http) ||
	         (ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file)));
}

/* Of two with the same name, the first counts. */
static void add_headers(Http *http, char **lines)
{
	for (; *lines; lines++) {
		const struct curl_slist *same = http->headers;

		while (same &&
		       g_ascii_strncasecmp(same->data, *lines, strcspn(*lines, ":") + 1) != 0)
			same = same->next;
		if (!same)
			http->headers = curl_slist_append(http->headers, *lines);
	}
}

Http *http_new(const Settings *settings, char **headers, struct caller *caller, GError **error)
{
	Http *http = g_new(Http, 1);

	*http = (Http){
		.settings = settings,
		.caller = caller,
		.multi = curl_multi_init(),
		.easy = curl_easy_init(),
		.headers = curl_slist_append(NULL, "Expect:"), /* which would cost a round trip */
		.excerpt = g_string_new(NULL),
	};
	add_headers(http, settings->headers);
	add_headers(http, headers);
	if (http->multi && http->easy && configure(http))
		return http;
	http_free(http);
	failure(error, "cannot set up libcurl");
	return NULL;
}

void http_free(Http *http)
{
	curl_easy_cleanup(http->easy);
	curl_multi_cleanup(http->multi);
	curl_slist_free_all(http->headers);
	g_string_free(http->excerpt, true);
	g_free(http);
}

/* libcurl does the waiting, and watches the caller's loop as one more descriptor. */
static CURLcode transfer(Http *http)
{
	struct curl_waitfd loop = { sd_event_get_fd(http->caller->loop), CURL_WAIT_POLLIN };
	int count;

	while (!http->caller->halt && curl_multi_perform(http->multi, &count) == CURLM_OK) {
		const CURLMsg *done = curl_multi_info_read(http->multi, &count);

		if (done)
			return done->data.result;
		if (sd_event_run(http->caller->loop, 0) == 0)
			curl_multi_poll(http->multi, &loop, 1, LONGEST_POLL_MS, NULL);
	}
	return CURLE_ABORTED_BY_CALLBACK;
}

static bool explain(const Http *http, CURLcode result, GError **error)
{
	bool is_about_trust =
		result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
	bool lasting = is_about_trust || result == CURLE_UNSUPPORTED_PROTOCOL;

	return model_failure(
		error, lasting ? MODEL_REJECTED : MODEL_TRANSIENT, "%s %s: %s%s",
		http->received ? "lost the connection to" : "cannot reach the model at",
		http->settings->public_url,
		*http->problem ? http->problem : curl_easy_strerror(result),
		is_about_trust ? "; model.ca_file or SSL_CERT_FILE names the certificates to trust"
			       : "");
}

static bool perform(Http *http, const char *path, Events *events, GError **error)
{
	g_autofree char *url = endpoint_url(http->settings, path, WITH_SECRETS);

	http->events = events;
	http->received = 0;
	http->problem[0] = '\0';
	g_string_truncate(http->excerpt, 0);
	curl_easy_setopt(http->easy, CURLOPT_URL, url);
	curl_easy_setopt(http->easy, CURLOPT_TIMEOUT, events ? 0L : GET_TIMEOUT_S);
	if (curl_multi_add_handle(http->multi, http->easy) != CURLM_OK)
		return failure(error, "cannot start a request");

	CURLcode result = transfer(http);

	curl_multi_remove_handle(http->multi, http->easy);
	if (!http->refusal)
		return result == CURLE_OK || explain(http, result, error);
	g_propagate_error(error, g_steal_pointer(&http->refusal));
	return false;
}

bool http_post(Http *http, const char *path, const GString *body, Events *events, GError **error)
{
	curl_easy_setopt(http->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
	curl_easy_setopt(http->easy, CURLOPT_POSTFIELDS, body->str);
	return perform(http, path, events, error);
}

bool http_get(Http *http, const char *path, GError **error)
{
	curl_easy_setopt(http->easy, CURLOPT_HTTPGET, 1L);
	return perform(http, path, NULL, error);
}

long http_status(const Http *http)
{
	long status = 0;

	curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

const char *http_header(const Http *http, const char *name)
{
	struct curl_header *header;

	return curl_easy_header(http->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
	               ? header->value
	               : NULL;
}

const GString *http_excerpt(const Http *http)
{
	return http->excerpt;
}

int64_t http_retry_ms(const Http *http)
{
	int64_t ms = g_ascii_strtoll(http_header(http, "retry-after-ms") ?: "", NULL, 10);
	curl_off_t seconds = 0;

	curl_easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds); /* which may be a date */
	return ms > 0 ? ms : CLAMP(seconds, 0, INT32_MAX) * 1000;
}
