#include "agentd/server/server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "agentd/server/client.h"
#include "agentd/server/route.h"
#include "agentd/server/session.h"
#include "common/log.h"
#include "common/service.h"

#define GRACE_US (10 * G_USEC_PER_SEC)   /* for running calls to end, when stopping */
#define BREATHER_US (G_USEC_PER_SEC / 2) /* when there is no descriptor to accept with */

static int after_breather(sd_event_source *source, uint64_t now G_GNUC_UNUSED, void *data)
{
	Server *server = data;

	if (server->acceptor)
		sd_event_source_set_enabled(server->acceptor, SD_EVENT_ON);
	sd_event_source_unref(source);
	return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events G_GNUC_UNUSED,
                         void *data)
{
	Server *server = data;
	sd_event_source *timer;
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		client_admit(server, fd);
	if (fd >= 0 || errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)
		return 0;
	report("cannot accept a connection: %s", g_strerror(errno));
	if (sd_event_add_time_relative(server->loop, &timer, CLOCK_MONOTONIC, BREATHER_US, 0,
	                               after_breather, server) >= 0)
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return 0;
}

static bool reload(Server *server, GError **error)
{
	g_autoptr(Settings) fresh = settings_load(server->options, server->workers, error);

	if (!fresh)
		return false;
	if (fresh->key_problem && !server->settings->key_problem)
		return failure(error, "%s", fresh->key_problem);
	settings_unref(server->settings);
	server->settings = g_steal_pointer(&fresh);
	return true;
}

static int on_reload(sd_event_source *source G_GNUC_UNUSED,
                     const struct signalfd_siginfo *signal G_GNUC_UNUSED, void *data)
{
	Server *server = data;
	g_autoptr(GError) error = NULL;

	if (!server->acceptor)
		return 0;
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, g_get_monotonic_time());
	if (reload(server, &error))
		log_event(EVENT_RELOADED, "reloaded the configuration");
	else
		log_event(EVENT_RELOAD_FAILED, "keeping the old configuration: %s", error->message);
	sd_notify(false, "READY=1");
	return 0;
}

void server_exit_if_done(Server *server)
{
	if (!server->acceptor && server->routes->len == 0)
		sd_event_exit(server->loop, 0);
}

static void end_all(Server *server, const char *how)
{
	for (unsigned i = 0; i < server->routes->len; i++)
		route_end(server->routes->pdata[i], how);
}

static int after_grace(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                       void *server)
{
	end_all(server, SESSION_END);
	return 0;
}

/* A second signal does not wait. */
static int on_stop(sd_event_source *source G_GNUC_UNUSED,
                   const struct signalfd_siginfo *signal G_GNUC_UNUSED, void *data)
{
	Server *server = data;
	bool gently = server->acceptor &&
	              sd_event_add_time_relative(server->loop, NULL, CLOCK_MONOTONIC, GRACE_US, 0,
	                                         after_grace, server) >= 0;

	sd_notify(false, "STOPPING=1");
	if (server->acceptor)
		service_turn_away(
			server->loop, sd_event_source_get_io_fd(server->acceptor),
			"agentd is stopping or restarting, and gives its running calls up "
			"to 10 seconds; try again then");
	server->acceptor = sd_event_source_disable_unref(server->acceptor);
	end_all(server, gently ? SESSION_FINISH : SESSION_END);
	server_exit_if_done(server);
	return 0;
}

static int stop_if_unused(sd_event_source *source, void *data)
{
	Server *server = data;

	return server->acceptor && server->clients->len == 0 ? on_stop(source, NULL, server) : 0;
}

static int on_retire(sd_event_source *source, const struct signalfd_siginfo *signal G_GNUC_UNUSED,
                     void *data)
{
	Server *server = data;

	log_event(EVENT_RETIRING, "will exit once it has no connection; it has %u",
	          server->clients->len);
	sd_notify(false, "STATUS=Upgraded: the old program runs until it has no connection");
	sd_event_add_post(server->loop, NULL, stop_if_unused, server);
	stop_if_unused(NULL, server); /* the source first runs after the next event */
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static const struct {
	int number;
	sd_event_signal_handler_t handle;
} signals[] = { { SIGHUP, on_reload },
	        { SIGINT, on_stop },
	        { SIGTERM, on_stop },
	        { SIGNAL_RETIRE, on_retire } };

void server_hold_signals(void)
{
	sigset_t held;

	sigemptyset(&held);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaddset(&held, signals[i].number);
	sigprocmask(SIG_BLOCK, &held, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static int prune(sd_event_source *timer, uint64_t now G_GNUC_UNUSED, void *data)
{
	Server *server = data;
	int64_t keep_days = server->settings->config->agent.keep_days;
	g_autoptr(GError) error = NULL;

	if (keep_days > 0 && !store_prune(server->store, keep_days, &error))
		report("cannot delete old conversations: %s", error->message);
	sd_event_source_set_time_relative(timer, G_TIME_SPAN_HOUR);
	return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

/* Returns a negative errno. */
static int watch(Server *server, int listener)
{
	int r = fcntl(listener, F_SETFL, O_NONBLOCK) < 0 ? -errno : sd_event_new(&server->loop);

	for (size_t i = 0; r >= 0 && i < G_N_ELEMENTS(signals); i++)
		r = sd_event_add_signal(server->loop, NULL, signals[i].number, signals[i].handle,
		                        server);
	if (r >= 0) /* at once, and then hourly */
		r = sd_event_add_time(server->loop, NULL, CLOCK_MONOTONIC, 0, 1, prune, server);
	if (r >= 0)
		r = sd_event_set_watchdog(server->loop, true);
	if (r >= 0)
		r = sd_event_add_io(server->loop, &server->acceptor, listener, EPOLLIN,
		                    on_connection, server);
	return r;
}

bool server_run(Server *server, int listener, GError **error)
{
	g_autoptr(GPtrArray) clients = server->clients = g_ptr_array_new();
	g_autoptr(GPtrArray) routes G_GNUC_UNUSED = server->routes = g_ptr_array_new();
	g_autoptr(GPtrArray) users G_GNUC_UNUSED = server->users = g_ptr_array_new();
	int r = watch(server, listener);

	if (r >= 0) {
		sd_notify(false, "READY=1");
		r = sd_event_loop(server->loop);
	}
	while (clients->len > 0)
		client_dismiss(clients->pdata[0]);
	sd_event_unref(server->loop);
	return r >= 0 || failure(error, "cannot wait for events: %s", g_strerror(-r));
}
