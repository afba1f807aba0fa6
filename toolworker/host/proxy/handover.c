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
static int injector = -1, signer = -1;

void handover_configure(const struct network *network, int to_injector, int to_signer)
{
	hosts = (const char *const *)network->credential_hosts;
	injector = to_injector;
	signer = to_signer;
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

static json_t *receive(int line)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_auto_t *message =
		read_some(line, text, LONGEST_MESSAGE) > 0 ? json_loads(text->str, 0, NULL) : NULL;

	return json_is_object(message) ? g_steal_pointer(&message) : NULL;
}

/* Takes over the message, which is a note or else is for `method`. */
static bool pass_to_monitor(int line, const char *method, json_t *message)
{
	const char *chosen = json_get_text(message, "text") ? "note" : method;
	json_auto_t *reply = ask_monitor(chosen, message, NULL);

	return socket_send_fd(line, reply ? LINE_YES : LINE_NO, -1);
}

static bool answer_injector(int line, const struct endpoint *target, int *server)
{
	json_auto_t *message = receive(line);

	if (!message)
		return false;
	if (json_object_get(message, "dial"))
		return give_connection(line, target, server);
	json_object_update_new(message,
	                       json_pack("{s:s, s:i}", "host", target->host, "port", target->port));
	return pass_to_monitor(line, "request", g_steal_pointer(&message));
}

/* Takes over the client, and gives the line. `target` may be null. The model hears of a failure
 * before the client does, or the call could end without that. */
static int hand_over(int process, const struct endpoint *target, int client, const char *when_gone)
{
	auto_fd int owned = client;
	int pair[2] = { -1, -1 };
	bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0;
	auto_fd int theirs = pair[1];

	if (!paired || (target && !write_all(pair[0], target, sizeof *target)) ||
	    !socket_send_fd(pair[0], LINE_YES, owned) || !socket_send_fd(process, LINE_YES, theirs))
		tell_model(when_gone);
	return pair[0];
}

void hand_to_injector(const struct endpoint *target, int client, int server)
{
	auto_fd int first = server;
	auto_fd int line = hand_over(
		injector, target, client,
		"the injector, which adds credentials, is not running; the toolworker's own log says why");

	while (answer_injector(line, target, &first))
		continue;
}

void hand_to_signer(int client)
{
	auto_fd int line = hand_over(signer, NULL, client,
	                             "the process that speaks to the user's ssh-agent has ended");

	for (json_t *message;
	     (message = receive(line)) && pass_to_monitor(line, "signature", message);)
		continue;
}
