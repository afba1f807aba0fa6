#include "toolworker/host/launcher/connection.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/log.h"
#include "common/rpc.h"
#include "common/socket.h"
#include "common/text.h"
#include "toolworker/host/collector/collector.h"
#include "toolworker/host/home_cleaner/home_cleaner.h"
#include "toolworker/host/keeper/keeper.h"
#include "toolworker/host/launcher/credentials.h"
#include "toolworker/host/launcher/environment.h"
#include "toolworker/host/log_reader/log_reader.h"
#include "toolworker/host/lookup/lookup.h"
#include "toolworker/host/monitor/monitor.h"
#include "toolworker/host/policy_checker/policy_checker.h"
#include "toolworker/host/proxy/proxy.h"
#include "toolworker/host/signer/signer.h"
#include "toolworker/host/supervisor/supervisor.h"
#include "toolworker/jailed/worker/worker.h"
#include "toolworker/shared/orders.h"

#define MONITOR "agentd-monitor"

/* The child keeps only stderr and the descriptors given, and a terminal's signals pass it by. */
#define fork_keeping(name, ...) \
	fork_with(name, (int[]){ __VA_ARGS__ }, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))

static pid_t fork_with(const char *name, const int *kept, size_t count)
{
	pid_t pid = fork();

	if (pid == 0) {
		close_all_except(kept, count);
		setsid();
		prctl(PR_SET_NAME, name); /* for ps and top */
		if (!text_equal(name, MONITOR))
			log_detach();
	}
	return pid;
}

static bool start_jail(struct connection *connection, int socket)
{
	auto_fd int handover = g_steal_fd(&connection->handover);
	pid_t pid = fork_keeping("agentd-jail", socket, handover);

	if (pid == 0)
		supervisor_main(connection->settings, socket, handover, worker_main);
	return pid > 0;
}

static void forget_proxy(struct connection *connection)
{
	for (size_t i = 0; i < G_N_ELEMENTS(connection->unborn_proxy); i++)
		g_clear_pointer(&connection->unborn_proxy[i], sd_event_source_disable_unref);
}

/* Gives the proxy's end of a socket to it, or -1. */
static int start_injector(const Plan *plan)
{
	int pair[2];

	if (!plan->network.injector ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;

	auto_fd int theirs = pair[1];

	if (fork_keeping("agentd-standby", theirs, plan->network.injector_settings,
	                 credentials_environment()) == 0)
		become_injector(plan, theirs);
	return pair[0];
}

/* Likewise. */
static int start_signer(const Plan *plan)
{
	int pair[2];

	if (!plan->network.ssh_agent ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;

	auto_fd int theirs = pair[1];

	if (fork_keeping("agentd-signer", theirs) == 0)
		signer_main(plan->network.ssh_agent, theirs);
	return pair[0];
}

static int on_proxy_needed(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                           uint32_t events, void *data)
{
	struct connection *connection = data;
	int monitor = sd_event_source_get_io_fd(connection->unborn_proxy[0]);
	int supervisor = sd_event_source_get_io_fd(connection->unborn_proxy[1]);

	if (!(events & EPOLLHUP)) {
		auto_fd int injector = start_injector(connection->settings->plan);
		auto_fd int signer = start_signer(connection->settings->plan);
		pid_t pid = fork_keeping("agentd-proxy", monitor, supervisor,
		                         environment_upstream(), injector, signer);

		if (pid == 0)
			proxy_main(connection->settings, monitor, supervisor,
			           environment_upstream(), injector, signer);
		if (pid < 0)
			report("cannot start a process: %s", g_strerror(errno));
	}
	forget_proxy(connection);
	return 0;
}

static bool await_need(struct connection *connection, size_t which, int socket)
{
	sd_event_source **source = &connection->unborn_proxy[which];
	auto_fd int copy = fcntl(socket, F_DUPFD_CLOEXEC, 3);

	if (copy < 0 ||
	    (errno = -sd_event_add_io(sd_event_source_get_event(connection->orders), source, copy,
	                              EPOLLIN, on_proxy_needed, connection)))
		return false;
	g_steal_fd(&copy);
	return sd_event_source_set_io_fd_own(*source, true) >= 0;
}

/* Most jails never use the network, so the fork waits for a first message. */
static bool start_proxy(struct connection *connection, int socket)
{
	int pair[2];

	forget_proxy(connection);
	release_fd(&connection->handover);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	connection->handover = pair[0];

	auto_fd int supervisor = pair[1];

	if (await_need(connection, 0, socket) && await_need(connection, 1, supervisor))
		return true;
	forget_proxy(connection);
	return false;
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
	                    ? fork_keeping("agentd-keeper", theirs)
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

static bool start_lookup(struct connection *connection, int socket)
{
	pid_t pid = fork_keeping("agentd-lookup", socket);

	if (pid == 0)
		lookup_main(connection->connections->latest, socket);
	return pid > 0;
}

/* Gives the collector's end of a new socket to this monitor, or -1. */
static int introduce(const struct connection *connection)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;

	auto_fd int collectors = pair[0];
	auto_fd int monitors = pair[1];

	/* If the monitor has just gone, the collector sees the socket close. */
	return socket_send_fd(sd_event_source_get_io_fd(connection->orders), ORDER_COLLECTOR,
	                      monitors) ||
	                       errno == EPIPE
	               ? g_steal_fd(&collectors)
	               : -1;
}

static bool start_collector(struct connection *connection, int socket)
{
	const GPtrArray *all = connection->connections->all;
	g_autofree int *sockets = g_new(int, all->len + 1);
	size_t count = 0;

	sockets[count++] = socket;
	for (size_t i = 0; i < all->len; i++)
		if (all->pdata[i] != connection)
			sockets[count++] = introduce(all->pdata[i]);

	pid_t pid = fork_with("agentd-collect", sockets, count);

	if (pid == 0)
		collector_main(socket, sockets + 1, count - 1);
	for (size_t i = 1; i < count; i++)
		release_fd(&sockets[i]);
	return pid > 0;
}

static const struct {
	enum order order;
	bool needs_workspace;
	/* Either this starts the process... */
	bool (*start)(struct connection *connection, int socket);
	/* ...or it needs only its socket. */
	const char *name;
	void (*main)(const Settings *settings, int socket);
} orders[] = {
	{ ORDER_JAIL, true, start_jail },
	{ ORDER_PROXY, true, start_proxy },
	{ ORDER_KEEPER, true, join_keeper },
	{ ORDER_POLICY_CHECKER, true, .name = "agentd-policy", policy_checker_main },
	{ ORDER_HOME_CLEANER, true, .name = "agentd-home", home_cleaner_main },
	{ ORDER_LOG_READER, false, .name = "agentd-log", log_reader_main },
	{ ORDER_PERSON, false, start_lookup },
	{ ORDER_COLLECTOR, true, start_collector },
};

static bool obey(struct connection *connection, size_t row, int socket)
{
	if (orders[row].start)
		return orders[row].start(connection, socket);

	pid_t pid = fork_keeping(orders[row].name, socket);

	if (pid == 0)
		orders[row].main(connection->settings, socket);
	return pid > 0;
}

static int on_order(sd_event_source *source G_GNUC_UNUSED, int fd, uint32_t events G_GNUC_UNUSED,
                    void *data)
{
	struct connection *connection = data;
	auto_fd int socket = -1;
	char order;

	if (socket_receive_fd(fd, &order, &socket))
		for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
			if (orders[i].order != (enum order)order ||
			    (orders[i].needs_workspace && !connection->settings->plan))
				continue;
			/* The monitor sees the socket close, and fails the call that needed it. */
			if (socket < 0 || !obey(connection, i, socket))
				report("cannot start a process: %s",
				       g_strerror(socket < 0 ? EMFILE : errno));
			return 0;
		}
	/* A monitor ends when this closes. */
	g_ptr_array_remove_fast(connection->connections->all, connection);
	return 0;
}

unsigned connections_of(const struct connections *connections, uid_t uid,
                        const struct connection **any)
{
	unsigned count = 0;

	for (size_t i = 0; i < connections->all->len; i++) {
		const struct connection *connection = connections->all->pdata[i];

		if (connection->peer.uid == uid && count++ == 0 && any)
			*any = connection;
	}
	return count;
}

bool connection_start(struct connections *connections, sd_event *loop, Settings *settings,
                      const struct ucred *peer, int in, int out, GError **error)
{
	const struct connection *sibling = NULL;
	unsigned others = connections_of(connections, peer->uid, &sibling);
	auto_fd int budget = sibling ? fcntl(sibling->budget, F_DUPFD_CLOEXEC, 3)
	                             : memfd_create("budget", MFD_CLOEXEC);
	int pair[2];

	if (budget < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");

	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];
	pid_t monitor = fork_keeping(MONITOR, in, out, theirs, budget);

	if (monitor < 0)
		return failure_errno(error, "cannot start a process");
	if (monitor == 0)
		monitor_main(settings, &(struct monitor_start){ *peer, in, out, theirs, budget,
		                                                others, connections->eager });

	struct connection *connection = g_new(struct connection, 1);

	*connection =
		(struct connection){ connections,    settings_ref(settings),       *peer, monitor,
		                     .handover = -1, .budget = g_steal_fd(&budget) };
	if ((errno = -sd_event_add_io(loop, &connection->orders, ours, EPOLLIN, on_order,
	                              connection))) {
		connection_free(connection);
		return failure_errno(error, "cannot watch a connection");
	}
	sd_event_source_set_io_fd_own(connection->orders, true);
	fcntl(ours, F_SETFL, O_NONBLOCK); /* a monitor that has stalled must not stall us */
	g_steal_fd(&ours);
	g_ptr_array_add(connections->all, connection);
	return true;
}

void connection_free(void *data)
{
	struct connection *connection = data;

	sd_event_source_disable_unref(connection->orders);
	forget_proxy(connection);
	release_fd(&connection->handover);
	release_fd(&connection->budget);
	settings_unref(connection->settings);
	g_free(connection);
}
