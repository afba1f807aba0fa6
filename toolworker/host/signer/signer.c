/* The signer: stands between the jail and the user's ssh-agent. It forks for each connection, and
 * only that child reads a message, once it is confined.
 * May touch:  one connection from the jail, one to the agent, and a line to the proxy.
 * Distrusts:  the jail. Each signature waits for the monitor to allow and record it.
 * If subverted, it can sign unrecorded, and add, remove or lock keys, but not read one. */
#include "toolworker/host/signer/signer.h"

#include <arpa/inet.h>
#include <signal.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/signer/messages.h"
#include "toolworker/shared/network.h"

enum {
	LONGEST_MESSAGE = 256 << 10 /* as in OpenSSH */
};

static void tell_model(int line, const char *text)
{
	tell_proxy(line, json_pack("{s:o}", "text", json_from_text(text)));
}

/* Null at the end of the stream. */
static GBytes *receive(int socket, GError **error)
{
	uint32_t length;

	if (recv(socket, &length, sizeof length, MSG_WAITALL) != sizeof length)
		return NULL;
	length = ntohl(length);
	if (length == 0 || length > LONGEST_MESSAGE) {
		failure(error, "a message to or from the ssh-agent has 1 byte to %d KiB",
		        LONGEST_MESSAGE >> 10);
		return NULL;
	}

	g_autofree uint8_t *bytes = g_malloc(length);

	return recv(socket, bytes, length, MSG_WAITALL) == length
	               ? g_bytes_new_take(g_steal_pointer(&bytes), length)
	               : NULL;
}

static bool transmit(int socket, GBytes *message)
{
	size_t length;
	const void *bytes = g_bytes_get_data(message, &length);

	return write_all(socket, &(uint32_t){ htonl(length) }, sizeof(uint32_t)) &&
	       write_all(socket, bytes, length);
}

static GBytes *ask_agent(int agent, GBytes *request, GError **error)
{
	GBytes *reply = transmit(agent, request) ? receive(agent, error) : NULL;

	if (!reply && !*error)
		failure(error, "the user's ssh-agent has hung up");
	return reply;
}

/* A refusal without an error is the monitor's, and the model has been told of it. */
static bool may_pass(int line, int agent, GBytes *request, GError **error)
{
	enum agent_request kind = agent_request_kind(request);

	if (kind == AGENT_FORBIDDEN)
		return failure(error,
		               "commands may only list the user's ssh keys and have them sign");
	if (kind != AGENT_SIGN)
		return kind != AGENT_UNKNOWN_EXTENSION;

	g_autoptr(GBytes) list = g_bytes_new(&(uint8_t){ SSH_AGENTC_REQUEST_IDENTITIES }, 1);
	g_autoptr(GBytes) keys = ask_agent(agent, list, error);
	json_t *signature = keys ? signature_describe(request, keys, error) : NULL;

	return signature && tell_proxy(line, signature);
}

static void serve(int line, int client, int agent)
{
	g_autoptr(GBytes) refusal = g_bytes_new(&(uint8_t){ SSH_AGENT_FAILURE }, 1);

	for (bool goes_on = true; goes_on;) {
		g_autoptr(GError) error = NULL;
		g_autoptr(GBytes) request = receive(client, &error);
		g_autoptr(GBytes) reply = request && may_pass(line, agent, request, &error)
		                                  ? ask_agent(agent, request, &error)
		                                  : NULL;

		if (error)
			tell_model(line, error->message);
		goes_on = request && transmit(client, reply ?: refusal);
	}
}

/* The agent checks its peer's uid, and what may make Unix sockets could reach any: so it connects
 * first. */
G_NORETURN static void child_main(const char *address, int line)
{
	g_autoptr(GError) error = NULL;
	int client = -1, agent = -1;
	char tag;

	if (!socket_receive_fd(line, &tag, &client) || client < 0)
		_exit(EXIT_FAILED);
	if ((socket_connect(address, &agent, &error) ||
	     failure_within(&error, "the user's ssh-agent")) &&
	    confine(&(struct confinement){ .syscalls = SYSCALLS_BASE }, &error))
		serve(line, client, agent);
	else
		tell_model(line, error->message);
	_exit(EXIT_DONE);
}

void signer_main(const char *agent, int proxy)
{
	int line;
	char tag;

	signal(SIGCHLD, SIG_IGN);
	while (socket_receive_fd(proxy, &tag, &line)) {
		if (line >= 0 && fork() == 0) {
			close(proxy);
			child_main(agent, line);
		}
		release_fd(&line);
	}
	_exit(EXIT_DONE);
}
