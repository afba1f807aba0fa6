#include "common/service.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/rpc.h"
#include "common/socket.h"

enum {
	/* systemd takes a socket down after five starts in ten seconds. */
	LINGER_US = 2500000,
	QUICK_STOP_US = G_USEC_PER_SEC,
};

static bool under_systemd(void)
{
	return g_getenv("NOTIFY_SOCKET") != NULL;
}

static bool client_comes(int listener, int64_t deadline)
{
	int64_t left = deadline - g_get_monotonic_time();

	return poll(&(struct pollfd){ listener, POLLIN }, 1, MAX(left / 1000, 0)) > 0;
}

/* Anyone may connect, and the reason may quote the file. */
static bool is_public(const char *file)
{
	struct stat status;

	return !file || stat(file, &status) < 0 || status.st_mode & S_IROTH;
}

void service_fail(int listener, const struct options *options, const GError *error)
{
	int64_t deadline = g_get_monotonic_time() + LINGER_US;
	g_autofree char *why = g_strdup_printf(
		"%s cannot start: %s", program_invocation_short_name,
		is_public(options->config_file) ? error->message : "its journal says why");

	log_event(EVENT_CANNOT_START, "%s", error->message);
	if (!under_systemd() || !client_comes(listener, 0))
		return;
	signal(SIGPIPE, SIG_IGN);
	while (g_get_monotonic_time() < deadline && client_comes(listener, deadline)) {
		auto_fd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		rpc_turn_away(client, why);
	}
}

static int on_client(sd_event_source *source, int listener, uint32_t events G_GNUC_UNUSED,
                     void *why)
{
	auto_fd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (client < 0 && errno != EAGAIN)
		return sd_event_source_set_enabled(source, SD_EVENT_OFF);
	rpc_turn_away(client, why);
	return 0;
}

static int on_slow_stop(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                        void *acceptor)
{
	return sd_event_source_set_enabled(acceptor, SD_EVENT_ON);
}

void service_turn_away(sd_event *loop, int listener, const char *why)
{
	auto_fd int own = under_systemd() ? fcntl(listener, F_DUPFD_CLOEXEC, 3) : -1;
	g_autoptr(sd_event_source) acceptor = NULL;

	if (own < 0 || sd_event_add_io(loop, &acceptor, own, EPOLLIN, on_client, (void *)why) < 0)
		return;
	sd_event_source_set_io_fd_own(acceptor, g_steal_fd(&own) >= 0);
	sd_event_source_set_enabled(acceptor, SD_EVENT_OFF);
	sd_event_source_set_floating(acceptor, true); /* the loop keeps it */
	sd_event_add_time_relative(loop, NULL, CLOCK_MONOTONIC, QUICK_STOP_US, 1, on_slow_stop,
	                           acceptor);
}
