#include "toolworker/host/proxy/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/files.h"
#include "common/scope.h"

enum {
	READ_SIZE = 64 << 10
};

/* One direction. It reads only when it has nothing left to write, so a slow side holds back the
 * other. */
struct flow {
	int from, to;
	GString *held;
	bool ended;
};

static struct pollfd awaited(const struct flow *flow)
{
	if (flow->held->len > 0)
		return (struct pollfd){ flow->to, POLLOUT };
	return (struct pollfd){ flow->ended ? -1 : flow->from, POLLIN };
}

static bool advance(struct flow *flow)
{
	ssize_t moved = flow->held->len > 0 ? 1 : read_some(flow->from, flow->held, READ_SIZE);

	if (moved == 0) {
		flow->ended = true;
		return shutdown(flow->to, SHUT_WR) == 0;
	}
	if (moved > 0 && (moved = write(flow->to, flow->held->str, flow->held->len)) > 0)
		g_string_erase(flow->held, 0, moved);
	return moved >= 0 || errno == EAGAIN;
}

void relay(int client, int server)
{
	g_autoptr(GString) up = g_string_new(NULL), down = g_string_new(NULL);
	struct flow flows[] = { { client, server, up }, { server, client, down } };

	fcntl(client, F_SETFL, O_NONBLOCK);
	fcntl(server, F_SETFL, O_NONBLOCK);
	while (!flows[0].ended || !flows[1].ended) {
		struct pollfd watched[] = { awaited(&flows[0]), awaited(&flows[1]) };

		if (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) < 0)
			return;
		for (size_t i = 0; i < 2; i++)
			if (watched[i].revents && !advance(&flows[i]))
				return;
	}
}
