#include "toolworker/shared/orders.h"

#include "common/json.h"
#include "common/scope.h"
#include "common/socket.h"

bool order_place(int launcher, enum order order, int *socket, GError **error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");

	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];

	if (!socket_send_fd(launcher, (char)order, theirs))
		return failure_errno(error, "cannot reach the launcher");
	*socket = g_steal_fd(&ours);
	return true;
}

void order_fail(int socket, const char *why)
{
	json_write_line(socket, json_pack("{s:s, s:s, s:{s:o}}", "jsonrpc", "2.0", "method",
	                                  "failed", "params", "text", json_from_text(why)));
}
