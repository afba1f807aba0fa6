#include "toolworker/host/proxy/dial.h"

#include <netdb.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/proxy/peers.h"
#include "toolworker/host/proxy/request.h"
#include "toolworker/shared/network.h"

enum {
	MOST_ADDRESSES = 16
};

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

static struct {
	bool is_used;
	struct endpoint at;
	char *authorization; /* a whole header, or null */
	char **bypassed;
	GError *flaw;
} upstream;

void dial_through(const char *url, const char *bypassed)
{
	g_autofree char *login = NULL;

	upstream.is_used = url && *url;
	upstream.bypassed = g_strsplit_set(bypassed ?: "", ", ", -1);
	if (!upstream.is_used || !upstream_parse(url, &upstream.at, &login, &upstream.flaw) ||
	    !login)
		return;

	g_autofree char *encoded = g_base64_encode((uint8_t *)login, strlen(login));

	upstream.authorization = g_strdup_printf("Proxy-Authorization: Basic %s\r\n", encoded);
}

void be_impatient(int socket, int option, int seconds)
{
	setsockopt(socket, SOL_SOCKET, option, &(struct timeval){ seconds },
	           sizeof(struct timeval));
}

bool connect_soon(int socket, const void *address, socklen_t length)
{
	be_impatient(socket, SO_SNDTIMEO, PATIENCE_SECONDS);
	if (connect(socket, address, length) < 0) {
		errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
		return false;
	}
	be_impatient(socket, SO_SNDTIMEO, 0);
	return true;
}

/* A list of addresses, as text. */
static json_t *resolve(const char *host, GError **error)
{
	g_autoptr(Addresses) found = NULL;
	int r = getaddrinfo(host, NULL, &(Addresses){ .ai_socktype = SOCK_STREAM }, &found);
	char text[NI_MAXHOST];

	if (r != 0) {
		failure(error, "cannot resolve %s: %s", host, gai_strerror(r));
		return NULL;
	}

	json_t *addresses = json_array();

	for (const Addresses *at = found; at && json_array_size(addresses) < MOST_ADDRESSES;
	     at = at->ai_next)
		if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof text, NULL, 0,
		                NI_NUMERICHOST) == 0)
			json_array_append_new(addresses, json_string(text));
	return addresses;
}

static bool try_address(const struct endpoint *target, json_t *text, int *server, GError **error)
{
	struct endpoint at = { .port = target->port };
	struct sockaddr_storage address;

	g_clear_error(error);
	g_strlcpy(at.host, json_as_text(text) ?: "", sizeof at.host);
	endpoint_address(&at, &address);

	auto_fd int made = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (made < 0 || !connect_soon(made, &address, sizeof address))
		return failure(error, "cannot connect to %s, port %d: %s", target->host,
		               target->port, g_strerror(errno));
	*server = g_steal_fd(&made);
	return true;
}

/* Takes over `more`. */
static json_t *ask_about(const char *method, const struct endpoint *target, json_t *more,
                         GError **error)
{
	json_t *params = json_pack("{s:s, s:i}", "host", target->host, "port", target->port);

	if (more)
		json_object_update_new(params, more);
	return ask_monitor(method, params, error);
}

/* The monitor picks the first address that is allowed, so the one that it checked is the one used.
 */
static bool connect_directly(const struct endpoint *target, int *server, GError **error)
{
	json_auto_t *addresses = resolve(target->host, error);

	if (!addresses) /* the look-up itself went out */
		json_decref(ask_about("connection", target, NULL, NULL));
	while (json_array_size(addresses) > 0) {
		bool is_retry = *error != NULL;
		json_auto_t *reply =
			ask_about("connection", target,
		                  json_pack("{s:o, s:b}", "addresses", json_deep_copy(addresses),
		                            "retry", is_retry),
		                  is_retry ? NULL : error);
		json_int_t chosen = json_get_integer(reply, "index");

		if (!reply)
			break;
		if (try_address(target, json_array_get(addresses, chosen), server, error))
			return true;
		json_array_remove(addresses, chosen);
	}
	return *error ? false : failure(error, "%s has no address", target->host);
}

static bool goes_upstream(const struct endpoint *target)
{
	if (!upstream.is_used || endpoint_is_private(target))
		return false;

	g_autofree char *dotted = g_strconcat(".", target->host, NULL);

	for (char **entry = upstream.bypassed; *entry; entry++) {
		g_autofree char *name = g_ascii_strdown(*entry + strspn(*entry, "*."), -1);
		g_autofree char *suffix = g_strconcat(".", name, NULL);

		if (text_equal(*entry, "*") || g_str_has_suffix(dotted, suffix))
			return false;
	}
	return true;
}

/* A byte at a time, since a server that speaks first may follow it at once. Only the status is
 * repeated: the rest might quote our password. */
static bool read_tunnel_status(int server, GError **error)
{
	g_autoptr(GString) head = g_string_new(NULL);

	be_impatient(server, SO_RCVTIMEO, 2 * PATIENCE_SECONDS);
	while (head->len < 4 || memcmp(head->str + head->len - 4, "\r\n\r\n", 4) != 0)
		if (head->len > LONGEST_HEAD || read_some(server, head, 1) <= 0)
			return failure(error, "it gave no answer");
	be_impatient(server, SO_RCVTIMEO, 0);

	uint64_t status = g_ascii_strtoull(head->str + strcspn(head->str, " "), NULL, 10);

	return (g_str_has_prefix(head->str, "HTTP/1.") && status / 100 == 2) ||
	       failure(error, "it answered with status %d%s", (int)MIN(status, 999),
	               status == 407 ? ", for want of the right password" : "");
}

/* Always by CONNECT, so that nothing of the jail's is read as a request with our password on it. */
static bool open_tunnel(const struct endpoint *target, int *server, GError **error)
{
	g_autofree char *name = endpoint_text(target);
	json_auto_t *addresses = resolve(upstream.at.host, error);
	auto_fd int made = -1;

	for (size_t i = 0; i < json_array_size(addresses) && made < 0; i++)
		try_address(&upstream.at, json_array_get(addresses, i), &made, error);
	if (made < 0)
		return *error ? false : failure(error, "it has no address");
	dprintf(made, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", name, name,
	        upstream.authorization ?: "");
	if (!read_tunnel_status(made, error))
		return false;
	*server = g_steal_fd(&made);
	return true;
}

static bool connect_upstream(const struct endpoint *target, int *server, GError **error)
{
	if (upstream.flaw)
		return failure(error, "the toolworker's https_proxy: %s", upstream.flaw->message);

	g_autofree char *through = endpoint_text(&upstream.at);
	json_auto_t *recorded =
		ask_about("connection", target, json_pack("{s:s}", "upstream", through), error);

	return recorded && (open_tunnel(target, server, error) ||
	                    failure_within(error, "cannot reach %s through the proxy %s",
	                                   target->host, through));
}

bool dial(const struct endpoint *target, int *server, GError **error)
{
	/* Before resolving, since a look-up alone can carry data out. */
	json_auto_t *permit = ask_about("permit", target, NULL, error);

	return permit &&
	       (goes_upstream(target) ? connect_upstream : connect_directly)(target, server, error);
}
