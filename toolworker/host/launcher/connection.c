#include "toolworker/host/launcher/connection.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/rpc.h"
#include "common/socket.h"
#include "toolworker/host/keeper/keeper.h"
#include "toolworker/host/monitor/monitor.h"
#include "toolworker/host/proxy/proxy.h"
#include "toolworker/host/supervisor/jail.h"
#include "toolworker/jailed/worker/worker.h"
#include "toolworker/shared/orders.h"
#include "toolworker/shared/person.h"

/* The child keeps only stderr and the descriptors given, and a terminal's signals pass it by. */
static pid_t fork_keeping(const char *name, int first, int second, int third)
{
	pid_t pid = fork();

	if (pid == 0) {
		close_all_except((int[]){ first, second, third }, 3);
		setsid();
		prctl(PR_SET_NAME, name); /* for ps and top */
	}
	return pid;
}

static bool start_jail(struct connection *connection, int socket)
{
	auto_fd int handover = g_steal_fd(&connection->handover);
	pid_t pid = fork_keeping("agentd-jail", socket, handover, -1);

	if (pid == 0)
		jail_run(connection->settings->plan, socket, handover, worker_main,
		         connection->settings);
	return pid > 0;
}

static bool start_proxy(struct connection *connection, int socket)
{
	int pair[2];

	release_fd(&connection->handover);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	connection->handover = pair[0];

	auto_fd int handover = pair[1];
	pid_t pid = fork_keeping("agentd-proxy", socket, handover, -1);

	if (pid == 0)
		proxy_main(connection->settings->config, socket, handover);
	return pid > 0;
}

void connections_dismiss_keeper(struct connections *connections)
{
	release_fd(&connections->keeper);
	g_clear_pointer(&connections->keepers_settings, settings_unref);
}

/* The socket goes first, so that a keeper that cannot start has someone to tell. */
static bool start_keeper(struct connections *connections, Settings *settings, int socket)
{
	int pair[2];

	connections_dismiss_keeper(connections);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;

	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];
	pid_t pid = socket_send_fd(ours, ORDER_KEEPER, socket)
	                    ? fork_keeping("agentd-keeper", theirs, -1, -1)
	                    : -1;

	if (pid == 0)
		keeper_main(settings, theirs);
	if (pid > 0 && connections->keeper_may_stay) {
		connections->keeper = g_steal_fd(&ours);
		connections->keepers_settings = settings_ref(settings);
	}
	return pid > 0;
}

static bool join_keeper(struct connection *connection, int socket)
{
	struct connections *connections = connection->connections;
	struct stat workspace = { 0 };

	stat(connection->settings->plan->workspace, &workspace); /* it may have been made anew */
	if (connections->keepers_settings == connection->settings &&
	    connections->keepers_workspace == workspace.st_ino &&
	    socket_send_fd(connections->keeper, ORDER_KEEPER, socket))
		return true;
	connections->keepers_workspace = workspace.st_ino;
	return start_keeper(connections, connection->settings, socket);
}

/* In a child, since a directory service can be slow. */
static bool look_up_person(struct connection *connection, int socket)
{
	pid_t pid = fork_keeping("agentd-lookup", socket, -1, -1);

	if (pid == 0)
		person_answer(connection->settings->config, socket);
	return pid > 0;
}

static const struct {
	enum order order;
	bool (*obey)(struct connection *connection, int socket);
} orders[] = {
	{ ORDER_JAIL, start_jail },
	{ ORDER_PROXY, start_proxy },
	{ ORDER_KEEPER, join_keeper },
	{ ORDER_PERSON, look_up_person },
};

static int on_order(sd_event_source *source G_GNUC_UNUSED, int fd, uint32_t events G_GNUC_UNUSED,
                    void *data)
{
	struct connection *connection = data;
	auto_fd int socket = -1;
	char order;

	if (socket_receive_fd(fd, &order, &socket))
		for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
			if (orders[i].order != (enum order)order)
				continue;
			/* The monitor sees the socket close, and fails the call that needed it. */
			if (socket < 0 || !orders[i].obey(connection, socket))
				report("cannot start a process: %s",
				       g_strerror(socket < 0 ? EMFILE : errno));
			return 0;
		}
	/* A monitor ends when this closes. */
	g_ptr_array_remove_fast(connection->connections->all, connection);
	return 0;
}

bool connection_start(struct connections *connections, sd_event *loop, Settings *settings,
                      const struct ucred *peer, int in, int out, GError **error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");

	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];
	pid_t monitor = fork_keeping("agentd-monitor", in, out, theirs);

	if (monitor < 0)
		return failure_errno(error, "cannot start a process");
	if (monitor == 0)
		monitor_main(settings, peer, in, out, theirs);

	struct connection *connection = g_new(struct connection, 1);

	*connection = (struct connection){ connections, settings_ref(settings), *peer, monitor,
		                           .handover = -1 };
	if ((errno = -sd_event_add_io(loop, &connection->orders, ours, EPOLLIN, on_order,
	                              connection))) {
		connection_free(connection);
		return failure_errno(error, "cannot watch a connection");
	}
	sd_event_source_set_io_fd_own(connection->orders, true);
	g_steal_fd(&ours);
	g_ptr_array_add(connections->all, connection);
	return true;
}

void connection_free(void *data)
{
	struct connection *connection = data;

	sd_event_source_disable_unref(connection->orders);
	release_fd(&connection->handover);
	settings_unref(connection->settings);
	g_free(connection);
}
