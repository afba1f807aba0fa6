#include "toolworker/host/proxy/connection.h"

#include "common/files.h"
#include "toolworker/host/proxy/dial.h"
#include "toolworker/host/proxy/handover.h"
#include "toolworker/host/proxy/peers.h"
#include "toolworker/host/proxy/relay.h"
#include "toolworker/host/proxy/request.h"

static bool dial_and_explain(const struct endpoint *target, int *server, GError **error)
{
	if (dial(target, server, error))
		return true;
	if ((*error)->code != EACCES)
		tell_model((*error)->message);
	return false;
}

static void carry(const struct endpoint *target, int *client, int *server)
{
	if (is_for_injector(target))
		hand_to_injector(target, g_steal_fd(client), g_steal_fd(server));
	else
		relay(*client, *server);
}

/* The program's connect() returns only when ours has, and fails if ours does. No port need be
 * listened on for that: connecting back to a socket that is still connecting joins the two (RFC
 * 9293, 3.5, "simultaneous open"). */
void serve_syn(int raw, const struct syn *syn, const struct endpoint *target)
{
	g_autoptr(GError) error = NULL;
	auto_fd int server = -1, client = -1;

	if (dial_and_explain(target, &server, &error) && jail_socket(&syn->to, &client, &error) &&
	    connect_soon(client, &syn->from, sizeof syn->from))
		carry(target, &client, &server);
	else
		syn_refuse(raw, syn);
}

/* Leaves in `received` what came after the head. */
static bool read_request(int client, GString *received, struct endpoint *target, GString *forward,
                         GError **error)
{
	const char *end;

	be_impatient(client, SO_RCVTIMEO, PATIENCE_SECONDS);
	while (!(end = memmem(received->str, received->len, "\r\n\r\n", 4)))
		if (received->len > LONGEST_HEAD || read_some(client, received, BUFSIZ) <= 0)
			return failure(error, "the request's head did not end within %d KiB",
			               LONGEST_HEAD >> 10);

	size_t length = end + 4 - received->str;
	bool parsed = request_parse(received->str, length, target, forward, error);

	g_string_erase(received, 0, length);
	return parsed &&
	       (!is_for_injector(target) || forward->len + received->len == 0 ||
	        failure(error, "a credential's host takes only TLS, once CONNECT is answered"));
}

void http_refuse(int client, const char *status, const char *why)
{
	dprintf(client,
	        "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
	        "Connection: close\r\n\r\n%s\n",
	        status, strlen(why) + 1, why);
}

void serve_http_proxy(int socket)
{
	g_autoptr(GString) received = g_string_new(NULL), forward = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	auto_fd int client = socket, server = -1;
	struct endpoint target = { 0 };

	if (!read_request(client, received, &target, forward, &error))
		return http_refuse(client, "400 Bad Request", error->message);
	if (!dial_and_explain(&target, &server, &error))
		return http_refuse(client,
		                   error->code == EACCES ? "403 Forbidden" : "502 Bad Gateway",
		                   error->message);
	if (forward->len == 0)
		dprintf(client, "HTTP/1.1 200 Connected\r\n\r\n");
	g_string_append_len(forward, received->str, received->len);
	if (write_all(server, forward->str, forward->len))
		carry(&target, &client, &server);
}

void serve_host_port(int socket, const struct forward *forward)
{
	g_autoptr(GError) error = NULL;
	auto_fd int client = socket, server = -1;

	if (dial_and_explain(&forward->to, &server, &error))
		carry(&forward->to, &client, &server);
}

static bool connect_in_jail(const struct endpoint *at, int *server)
{
	struct sockaddr_storage address;

	release_fd(server);
	return endpoint_address(at, &address) &&
	       jail_socket(&(struct sockaddr_in){ address.ss_family }, server, NULL) &&
	       connect_soon(*server, &address, sizeof address);
}

void serve_published_port(int socket, const struct forward *forward)
{
	auto_fd int client = socket, server = -1;

	if (connect_in_jail(&(struct endpoint){ "127.0.0.1", forward->to.port }, &server) ||
	    connect_in_jail(&(struct endpoint){ "::1", forward->to.port }, &server))
		relay(client, server);
}
