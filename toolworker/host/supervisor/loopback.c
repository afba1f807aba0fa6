/* The jail's network: a loopback interface of its own, and on that, perhaps, the proxy's port. */
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "common/scope.h"
#include "common/socket.h"
#include "toolworker/host/supervisor/build.h"

bool raise_loopback(struct build *build G_GNUC_UNUSED, GError **error)
{
	auto_fd int any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo",
		                  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

	return (any >= 0 && ioctl(any, SIOCSIFFLAGS, &loopback) == 0) || failure_errno(error, "lo");
}

/* A socket stays in the namespace where it was made, so the proxy can accept from outside. */
bool listen_for_proxy(struct build *build, GError **error)
{
	auto_fd int proxy = g_steal_fd(&build->proxy);

	if (!build->plan->proxied)
		return true;

	auto_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_in at = { AF_INET, htons(PROXY_PORT), { htonl(INADDR_LOOPBACK) } };

	return (listener >= 0 && bind(listener, (struct sockaddr *)&at, sizeof at) == 0 &&
	        listen(listener, SOMAXCONN) == 0 && socket_send_fd(proxy, 'L', listener)) ||
	       failure_errno(error, "port %d", PROXY_PORT);
}
