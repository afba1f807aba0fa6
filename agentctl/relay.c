#include "agentctl/relay.h"

#include "agentctl/interrupt.h"
#include "common/files.h"
#include "common/scope.h"
#include "common/socket.h"

/* Returns false at the end of `from`, or of `to`. It may block: the daemons always read. */
static bool pass(int from, int to)
{
	char bytes[64 << 10];
	ssize_t length = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));

	return length > 0 && write_all(to, bytes, length);
}

bool relay(const struct cli *cli, bool (*open_daemon)(const struct cli *, int *fd, GError **),
           GError **error)
{
	auto_fd int daemon = -1;

	if (cli->yes)
		return misuse(error, "--yes cannot apply here: the relay's client gives approvals");
	if (!open_daemon(cli, &daemon, error))
		return false;

	struct pollfd sources[] = { { STDIN_FILENO, POLLIN }, { daemon, POLLIN } };
	struct pollfd *requests = &sources[0], *replies = &sources[1];

	while (interrupt_poll(sources, G_N_ELEMENTS(sources), FOREVER, 0)) {
		if (requests->revents && !pass(STDIN_FILENO, daemon)) {
			shutdown(daemon, SHUT_WR); /* replies may still be due */
			requests->fd = -1;
		}
		if (replies->revents && !pass(daemon, STDOUT_FILENO))
			break;
	}
	return requests->fd < 0 || failure(error, "the connection ended before the input did");
}
