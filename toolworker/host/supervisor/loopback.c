/* The jail's network: a loopback interface of its own, and the doors on it that lead to the proxy.
 * A socket stays in the namespace where it was made, so the proxy can use these from outside. */
#include <fcntl.h>
#include <linux/fib_rules.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/socket.h"
#include "toolworker/host/supervisor/build.h"

enum {
	DNS_PORT = 53,
	LOOPBACK_INDEX = 1, /* in every network namespace */
};

struct open_door {
	enum door kind;
	int socket;
};

bool raise_loopback(struct build *build G_GNUC_UNUSED, GError **error)
{
	auto_fd int any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo",
		                  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

	return (any >= 0 && ioctl(any, SIOCSIFFLAGS, &loopback) == 0) || failure_errno(error, "lo");
}

static bool tell_kernel(const struct nlmsghdr *request)
{
	auto_fd int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} reply;

	return kernel >= 0 && write_all(kernel, request, request->nlmsg_len) &&
	       read(kernel, &reply, sizeof reply) == sizeof reply &&
	       !(errno = -reply.outcome.error);
}

/* `ip route add default dev lo scope host`. Packets for any address then come straight back, and
 * since the address is not the jail's own, the kernel neither accepts a SYN nor resets it. */
static bool route_all_to_loopback(GError **error)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr attribute;
		int device;
	} request = {
		{ sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
		{ AF_INET, .rtm_table = RT_TABLE_MAIN, RTPROT_BOOT, RT_SCOPE_HOST, RTN_UNICAST },
		{ RTA_LENGTH(sizeof(int)), RTA_OIF },
		LOOPBACK_INDEX,
	};

	return tell_kernel(&request.header) || failure_errno(error, "the default route");
}

/* `ip address add 127.0.0.2/8 dev lo`. With 127.0.0.1 alone glibc takes IPv4 for not set up, and
 * refuses to look up an IPv4 address under AI_ADDRCONFIG. */
static bool add_second_address(GError **error)
{
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg address;
		struct rtattr attribute;
		in_addr_t local;
	} request = {
		{ sizeof request, RTM_NEWADDR, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
		{ AF_INET, 8, .ifa_scope = RT_SCOPE_HOST, LOOPBACK_INDEX },
		{ RTA_LENGTH(sizeof(in_addr_t)), IFA_LOCAL },
		htonl(INADDR_LOOPBACK + 1),
	};

	return tell_kernel(&request.header) || failure_errno(error, "a second address");
}

/* `ip rule add ipproto udp unreachable`, so that UDP to elsewhere fails at once. On a kernel
 * without rules it is lost instead. */
static void refuse_udp(void)
{
	struct {
		struct nlmsghdr header;
		struct fib_rule_hdr rule;
		struct rtattr attribute;
		uint8_t protocol[RTA_ALIGN(1)];
	} request = {
		{ sizeof request, RTM_NEWRULE, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
		{ AF_INET, .action = FR_ACT_UNREACHABLE },
		{ RTA_LENGTH(1), FRA_IP_PROTO },
		{ IPPROTO_UDP },
	};

	tell_kernel(&request.header);
}

/* So that connect() outlasts a person's answer. Where /proc/sys is read-only it has two minutes. */
static void retry_syns_for_long(void)
{
	auto_fd int setting = open("/proc/sys/net/ipv4/tcp_syn_retries", O_WRONLY | O_CLOEXEC);

	if (setting >= 0)
		write_all(setting, "15", 2);
}

static bool watch(const struct build *build, int socket)
{
	return epoll_ctl(build->knocks, EPOLL_CTL_ADD, socket, &(struct epoll_event){ EPOLLIN }) ==
	       0;
}

/* Takes over the socket. */
static bool add_door(struct build *build, enum door kind, int socket)
{
	if (socket >= 0)
		g_array_append_vals(build->doors, &(struct open_door){ kind, socket }, 1);
	return socket >= 0 && watch(build, socket);
}

static bool open_syn_door(struct build *build, GError **error)
{
	/* Passes a bare SYN to anywhere but 127/8. */
	static struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 16),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IN_LOOPBACKNET, 5, 0),
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK | TH_RST),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { G_N_ELEMENTS(steps), steps };
	int raw = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

	return (add_door(build, DOOR_SYN, raw) &&
	        setsockopt(raw, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0) ||
	       failure_errno(error, "a raw socket");
}

static bool open_door(struct build *build, enum door kind, const struct endpoint *at,
                      GError **error)
{
	struct sockaddr_storage address;
	int type = kind == DOOR_DNS ? SOCK_DGRAM : SOCK_STREAM;
	int made = endpoint_address(at, &address)
	                   ? socket(address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)
	                   : -1;

	return (add_door(build, kind, made) &&
	        bind(made, (struct sockaddr *)&address, sizeof address) == 0 &&
	        (type == SOCK_DGRAM || listen(made, SOMAXCONN) == 0)) ||
	       failure_errno(error, "port %d", at->port);
}

bool open_doors(struct build *build, GError **error)
{
	const GArray *ports = build->plan->network.host_ports;

	if (!build->plan->network.enabled)
		return true;
	build->doors = g_array_new(false, false, sizeof(struct open_door));
	if ((build->knocks = epoll_create1(EPOLL_CLOEXEC)) < 0 || !watch(build, build->proxy))
		return failure_errno(error, "epoll");
	retry_syns_for_long();
	refuse_udp();
	for (size_t i = 0; i < ports->len; i++)
		if (!open_door(build, DOOR_HOST_PORT, &g_array_index(ports, struct forward, i).from,
		               error))
			return false;
	return add_second_address(error) && route_all_to_loopback(error) &&
	       open_syn_door(build, error) &&
	       open_door(build, DOOR_DNS, &(struct endpoint){ JAIL_RESOLVER, DNS_PORT }, error) &&
	       (!build->plan->network.has_http_proxy ||
	        open_door(build, DOOR_HTTP_PROXY, &(struct endpoint){ "127.0.0.1", PROXY_PORT },
	                  error));
}

bool open_ssh_door(struct build *build, GError **error)
{
	int listener = -1;

	return !build->plan->network.ssh_agent ||
	       (socket_listen(JAIL_SSH_AGENT, &listener, error) &&
	        (add_door(build, DOOR_SSH_AGENT, listener) || failure_errno(error, "epoll")));
}

/* Their arrival is what makes the launcher start the proxy. */
static bool hand_over_doors(struct build *build)
{
	g_autoptr(GArray) doors = g_steal_pointer(&build->doors);

	for (size_t i = 0; i < doors->len; i++) {
		const struct open_door *door = &g_array_index(doors, struct open_door, i);
		auto_fd int socket = door->socket;

		if (epoll_ctl(build->knocks, EPOLL_CTL_DEL, socket, NULL) < 0 ||
		    !socket_send_fd(build->proxy, (char)door->kind, socket))
			return false;
	}
	return socket_send_fd(build->proxy, DOOR_END, -1);
}

static bool set_option(int socket, int level, int option, int value)
{
	return setsockopt(socket, level, option, &value, sizeof value) == 0;
}

/* Repair mode lets it bind even where a server in the jail has that port on every address, and
 * SO_REUSEADDR lets such a server start later. */
static bool bind_anywhere(int socket, const struct sockaddr_in *address)
{
	return set_option(socket, IPPROTO_IP, IP_TRANSPARENT, true) &&
	       set_option(socket, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) &&
	       bind(socket, (const struct sockaddr *)address, sizeof *address) == 0 &&
	       set_option(socket, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP) &&
	       set_option(socket, SOL_SOCKET, SO_REUSEADDR, true);
}

bool serve_proxy(struct build *build)
{
	struct sockaddr_in address;

	if (build->doors)
		return hand_over_doors(build);

	ssize_t length = read(build->proxy, &address, sizeof address);

	if (length != sizeof address) /* one byte is the proxy's call for the doors */
		return length > 0;

	auto_fd int made = socket(address.sin_family == AF_INET6 ? AF_INET6 : AF_INET,
	                          SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (made >= 0 && address.sin_port && !bind_anywhere(made, &address))
		release_fd(&made);
	return socket_send_fd(build->proxy, DOOR_SOCKET, made);
}
