/* The launcher: accepts connections, and forks every other process, since a confined one could not.
 * May touch:  all that its user may.
 * Distrusts:  clients and jails, from which it reads nothing; monitors, which send it single bytes.
 */
#include "toolworker/host/launcher/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "common/files.h"
#include "common/log.h"
#include "common/rpc.h"
#include "common/service.h"
#include "common/socket.h"
#include "toolworker/host/launcher/connection.h"
#include "toolworker/shared/cgroup.h"
#include "toolworker/shared/person.h"

struct launcher {
	const struct arguments *arguments;
	Settings *settings;
	sd_event *loop;
	sd_event_source *listener; /* null once it accepts no more */
	struct connections connections;
	int spare; /* given up to turn a client away when descriptors have run out */
	bool monitor_failed;
	bool retiring;
};

static bool has_room_for(const struct launcher *launcher, uid_t uid, GError **error)
{
	int64_t most = launcher->settings->config->access.max_connections;

	return connections_of(&launcher->connections, uid, NULL) < most ||
	       failure(error,
	               "user %u has %" PRId64 " connections to this toolworker, which "
	               "is the limit (access.max_connections)",
	               uid, most);
}

static int on_client(sd_event_source *source G_GNUC_UNUSED, int listener,
                     uint32_t events G_GNUC_UNUSED, void *data)
{
	struct launcher *launcher = data;
	g_autoptr(GError) error = NULL;
	struct ucred peer = { .uid = -1 };

	release_fd(&launcher->spare);

	int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (client >= 0 &&
	    !(socket_peer(client, &peer, &error) && has_room_for(launcher, peer.uid, &error) &&
	      connection_start(&launcher->connections, launcher->loop, launcher->settings, &peer,
	                       client, client, &error))) {
		log_user_event(EVENT_USER_REFUSED, peer.uid, NULL, "refused: %s", error->message);
		rpc_turn_away(client, error->message);
	}
	release_fd(&client);
	launcher->spare = dup(STDIN_FILENO);
	return 0;
}

static void reap(struct launcher *launcher)
{
	pid_t child;
	int status;

	while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
		if (WIFSIGNALED(status))
			log_event(EVENT_PROCESS_KILLED, "process %d was killed by signal %d", child,
			          WTERMSIG(status));
		launcher->monitor_failed |= WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE;
	}
	cgroup_sweep();
	if (child < 0 && !launcher->listener)
		sd_event_exit(launcher->loop, 0);
}

static void signal_monitors(const struct launcher *launcher, int signal)
{
	for (size_t i = 0; i < launcher->connections.all->len; i++)
		kill(((struct connection *)launcher->connections.all->pdata[i])->monitor, signal);
}

static void stop(struct launcher *launcher)
{
	const char *socket = launcher->arguments->socket;
	/* A service lets calls end. A second signal, or one from a client that owns us, does not.
	 */
	int signal = launcher->listener ? SIGTERM : SIGINT;

	sd_notify(false, "STOPPING=1");
	if (launcher->listener && socket && socket[0] != '@')
		unlink(socket);
	else if (launcher->listener)
		service_turn_away(launcher->loop, sd_event_source_get_io_fd(launcher->listener),
		                  "the toolworker is stopping or restarting, and gives its running "
		                  "calls up to 30 seconds; try again then");
	launcher->listener = sd_event_source_disable_unref(launcher->listener);
	launcher->connections.keeper_may_stay = false;
	connections_dismiss_keeper(&launcher->connections);
	signal_monitors(launcher, signal);
	reap(launcher);
}

static int stop_if_unused(sd_event_source *source G_GNUC_UNUSED, void *data)
{
	struct launcher *launcher = data;

	if (launcher->listener && launcher->connections.all->len == 0)
		stop(launcher);
	return 0;
}

static void retire(struct launcher *launcher)
{
	if (launcher->retiring)
		return;
	launcher->retiring = true;
	log_event(EVENT_RETIRING, "will exit once it has no connection; it has %u",
	          launcher->connections.all->len);
	sd_notify(false, "STATUS=Upgraded: the old program runs until it has no connection");
	sd_event_add_post(launcher->loop, NULL, stop_if_unused, launcher);
	stop_if_unused(NULL, launcher); /* the source first runs after the next event */
}

static void reload(struct launcher *launcher)
{
	if (!launcher->listener)
		return stop(launcher); /* the terminal has gone */

	g_autoptr(GError) error = NULL;
	g_autoptr(Settings) settings = settings_load(launcher->arguments, &error);

	if (!settings || !access_check_names(settings->config, &error))
		return log_event(EVENT_RELOAD_FAILED, "keeping the old configuration: %s",
		                 error->message);
	settings_unref(launcher->settings);
	launcher->connections.latest = launcher->settings = g_steal_pointer(&settings);
	signal_monitors(launcher, SIGHUP); /* each asks anew whether its user has access */
	log_event(EVENT_RELOADED, "reloaded the configuration, for new connections");
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *signal,
                     void *launcher)
{
	if (signal->ssi_signo == SIGCHLD)
		reap(launcher);
	else if (signal->ssi_signo == SIGHUP)
		reload(launcher);
	else if (signal->ssi_signo == SIGNAL_RETIRE)
		retire(launcher);
	else
		stop(launcher);
	return 0;
}

static bool watch(struct launcher *launcher, int listener, GError **error)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGNAL_RETIRE };
	int r = sd_event_new(&launcher->loop);
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < G_N_ELEMENTS(signals) && r >= 0; i++) {
		signal(signals[i],
		       SIG_DFL); /* an ignored SIGCHLD is inherited, and would break waiting */
		sigaddset(&blocked, signals[i]);
		sigprocmask(SIG_BLOCK, &blocked, NULL);
		r = sd_event_add_signal(launcher->loop, NULL, signals[i], on_signal, launcher);
	}
	if (r >= 0)
		r = sd_event_set_watchdog(launcher->loop, true);
	if (r >= 0 && listener >= 0 && fcntl(listener, F_SETFL, O_NONBLOCK) == 0 &&
	    (r = sd_event_add_io(launcher->loop, &launcher->listener, listener, EPOLLIN, on_client,
	                         launcher)) >= 0)
		r = sd_event_source_set_io_fd_own(launcher->listener, true);
	return r >= 0 || failure(error, "cannot make an event loop: %s", g_strerror(-r));
}

/* Moves the client off stdin and stdout, so that its monitor alone holds them. */
static bool take_stdio(struct launcher *launcher, bool is_client, GError **error)
{
	struct ucred peer = { getppid(), getuid(), getgid() };
	auto_fd int in = dup(STDIN_FILENO);
	auto_fd int out = dup(STDOUT_FILENO);
	auto_fd int null = open("/dev/null", O_RDWR);

	if (in < 0 || out < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return failure_errno(error, "cannot take over stdin and stdout");
	return !is_client || connection_start(&launcher->connections, launcher->loop,
	                                      launcher->settings, &peer, in, out, error);
}

bool launcher_run(const struct arguments *arguments, Settings *settings, int listener,
                  GError **error)
{
	struct launcher launcher = {
		arguments,
		settings_ref(settings),
		.connections = { g_ptr_array_new_with_free_func(connection_free),
		                 .latest = settings, .eager = arguments->eager, .keeper = -1,
		                 .keeper_may_stay = listener >= 0 },
		.spare = -1,
	};

	raise_file_limit();

	bool ready =
		watch(&launcher, listener, error) && take_stdio(&launcher, listener < 0, error);

	if (ready) {
		sd_notify(false, "READY=1");
		sd_event_loop(launcher.loop);
	}
	g_ptr_array_unref(launcher.connections.all);
	sd_event_source_unref(launcher.listener);
	sd_event_unref(launcher.loop);
	settings_unref(launcher.settings);
	if (ready && listener < 0 && launcher.monitor_failed)
		return failure(error, "could not serve the client");
	return ready;
}
