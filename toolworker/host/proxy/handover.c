#include "toolworker/host/proxy/handover.h"

#include <poll.h>

#include "common/files.h"
#include "common/socket.h"
#include "toolworker/host/proxy/dial.h"
#include "toolworker/host/proxy/peers.h"

enum {
	LONGEST_MESSAGE = 16 << 10
};

static const char *const *hosts;
static int injector = -1;

void handover_configure(const struct network *network, int socket)
{
	hosts = (const char *const *)network->credential_hosts;
	injector = socket;
}

bool is_for_injector(const struct endpoint *target)
{
	return hosts && hosts_allow(hosts, target);
}

/* The one that was made when the client came, unless the host has tired of waiting. */
static bool give_connection(int line, const struct endpoint *target, int *first)
{
	g_autoptr(GError) error = NULL;
	auto_fd int server = g_steal_fd(first);

	if (server >= 0 && poll(&(struct pollfd){ server, POLLIN }, 1, 0) != 0)
		release_fd(&server);
	if (server < 0 && !dial(target, &server, &error) && error->code != EACCES)
		tell_model(error->message);
	return socket_send_fd(line, error ? LINE_NO : LINE_YES, server);
}

static bool answer(int line, const struct endpoint *target, int *server)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_auto_t *message =
		read_some(line, text, LONGEST_MESSAGE) > 0 ? json_loads(text->str, 0, NULL) : NULL;

	if (!json_is_object(message))
		return false;
	if (json_object_get(message, "dial"))
		return give_connection(line, target, server);
	if (json_get_text(message, "note")) {
		tell_model(json_get_text(message, "note"));
		return socket_send_fd(line, LINE_YES, -1);
	}
	json_object_update_new(message,
	                       json_pack("{s:s, s:i}", "host", target->host, "port", target->port));

	json_auto_t *recorded = ask_monitor("request", g_steal_pointer(&message), NULL);

	return socket_send_fd(line, recorded ? LINE_YES : LINE_NO, -1);
}

static bool send_line(const struct endpoint *target, int client, int *line)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	*line = pair[0];

	auto_fd int theirs = pair[1];

	return write_all(*line, target, sizeof *target) &&
	       socket_send_fd(*line, LINE_YES, client) &&
	       socket_send_fd(injector, LINE_YES, theirs);
}

void hand_to_injector(const struct endpoint *target, int client, int server)
{
	auto_fd int line = -1, first = server;

	if (!send_line(target, client, &line))
		tell_model("the injector, which adds credentials, is not running; the toolworker's "
		           "own log says why");
	close(client);
	while (answer(line, target, &first))
		continue;
}
