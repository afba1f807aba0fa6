#include "toolworker/host/proxy/relay.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/scope.h"

enum {
	SMALL_PIPE = 64 << 10,
	LARGE_PIPE = 1 << 20,
	/* Pipes count against their user's allowance, which is 64 MiB unless raised. */
	MOST_LARGE_PIPES = 8,
};

static atomic_int large_pipes;

/* One direction, through a pipe, so that nothing is copied. It reads only when it has nothing left
 * to write, so a slow side holds back the other. */
struct flow {
	int from, to;
	int pipe[2];
	ssize_t held;
	bool ended, is_large;
};

static void flow_clear(struct flow *flow)
{
	release_fd(&flow->pipe[0]);
	release_fd(&flow->pipe[1]);
	large_pipes -= flow->is_large;
}

static struct pollfd awaited(const struct flow *flow)
{
	if (flow->held > 0)
		return (struct pollfd){ flow->to, POLLOUT };
	return (struct pollfd){ flow->ended ? -1 : flow->from, POLLIN };
}

static bool fill(struct flow *flow)
{
	ssize_t moved =
		splice(flow->from, NULL, flow->pipe[1], NULL, LARGE_PIPE, SPLICE_F_NONBLOCK);

	if (moved < 0)
		return errno == EAGAIN;
	if (moved >= SMALL_PIPE && !flow->is_large && large_pipes < MOST_LARGE_PIPES) {
		large_pipes += flow->is_large = true;
		fcntl(flow->pipe[1], F_SETPIPE_SZ, LARGE_PIPE);
	}
	flow->held = moved;
	flow->ended = moved == 0;
	return !flow->ended || shutdown(flow->to, SHUT_WR) == 0 || errno == ENOTCONN;
}

static bool advance(struct flow *flow)
{
	if (flow->held == 0 && !fill(flow))
		return false;

	ssize_t moved = flow->held ? splice(flow->pipe[0], NULL, flow->to, NULL, flow->held,
	                                    SPLICE_F_NONBLOCK)
	                           : 0;

	flow->held -= MAX(moved, 0);
	/* A server may answer and close without reading all. Its answer must still get through. */
	if (moved < 0 && errno == EPIPE) {
		flow->held = 0;
		flow->ended = true;
		return true;
	}
	return moved >= 0 || errno == EAGAIN;
}

static bool carry(struct flow *up, struct flow *down)
{
	if (pipe2(up->pipe, O_CLOEXEC) < 0 || pipe2(down->pipe, O_CLOEXEC) < 0)
		return false;
	while (!up->ended || !down->ended) {
		struct pollfd watched[] = { awaited(up), awaited(down) };

		if (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) < 0 ||
		    (watched[1].revents && !advance(down)) || (watched[0].revents && !advance(up)))
			return false;
	}
	return true;
}

void relay(int client, int server)
{
	__attribute__((cleanup(flow_clear))) struct flow up = { client, server, { -1, -1 } },
							 down = { server, client, { -1, -1 } };
	const int sockets[] = { client, server };

	for (size_t i = 0; i < 2; i++) {
		fcntl(sockets[i], F_SETFL, O_NONBLOCK);
		/* The programs at the ends have already chosen when to send. */
		setsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
	}
	if (!carry(&up, &down))
		for (size_t i = 0; i < 2; i++)
			setsockopt(sockets[i], SOL_SOCKET, SO_LINGER, &(struct linger){ true, 0 },
			           sizeof(struct linger));
}
