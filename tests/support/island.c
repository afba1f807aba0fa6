#include "tests/support/island.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "tests/support/faults.h"

static int name_server = -1;

static bool cover(const char *path, const char *text)
{
	g_autofree char *source = NULL;
	auto_fd int file = g_file_open_tmp(NULL, &source, NULL);
	bool covered = file >= 0 && fchmod(file, 0644) == 0 &&
	               write_all(file, text, strlen(text)) &&
	               mount(source, path, NULL, MS_BIND, NULL) == 0;

	if (file >= 0)
		unlink(source);
	return covered;
}

static bool add_address(int any, const char *alias, const char *address)
{
	struct ifreq request = { 0 };
	struct sockaddr_in at = { AF_INET, 0, { inet_addr(address) } };

	g_strlcpy(request.ifr_name, alias, sizeof request.ifr_name);
	memcpy(&request.ifr_addr, &at, sizeof at);
	return ioctl(any, SIOCSIFADDR, &request) == 0;
}

void island_enter(void)
{
	if (!own_the_mounts() || unshare(CLONE_NEWNET) < 0)
		return;

	/* An ordinary user's servers have no capabilities, and one needs port 443. */
	auto_fd int lowest =
		open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);

	write_all(lowest, "0", 1);

	auto_fd int udp = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_in dns = { AF_INET, htons(53), { htonl(INADDR_LOOPBACK) } };

	if (ioctl(udp, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) ==
	            0 &&
	    add_address(udp, "lo:1", ISLAND_PUBLIC) && add_address(udp, "lo:2", ISLAND_PRIVATE) &&
	    add_address(udp, "lo:3", ISLAND_LINK_LOCAL) &&
	    bind(udp, (struct sockaddr *)&dns, sizeof dns) == 0 &&
	    cover("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n") &&
	    cover("/etc/hosts", "127.0.0.1 localhost\n" ISLAND_PUBLIC
	                        " one.test two.test three.test\n" ISLAND_PRIVATE " inner.test\n"))
		name_server = g_steal_fd(&udp);
}

void need_island(void)
{
	if (name_server < 0)
		skip_because("this machine lets the tests make no network namespace");
}

int island_listen(int *port)
{
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in at = { AF_INET,
		                  htons(*port),
		                  { htonl(name_server < 0 ? INADDR_LOOPBACK : INADDR_ANY) } };
	socklen_t size = sizeof at;

	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int));
	assert_return_code(bind(listener, (struct sockaddr *)&at, size), errno);
	assert_return_code(listen(listener, SOMAXCONN), errno);
	assert_return_code(getsockname(listener, (struct sockaddr *)&at, &size), errno);
	*port = ntohs(at.sin_port);
	return listener;
}

bool island_was_queried(void)
{
	bool was = false;

	for (char byte; recv(name_server, &byte, 1, 0) > 0;)
		was = true;
	return was;
}

int island_greeter(void)
{
	int port = 0;
	auto_fd int listener = island_listen(&port);

	if (fork() != 0)
		return port;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGCHLD, SIG_IGN);
	close_all_except(&listener, 1);
	for (;;) {
		auto_fd int client = accept(listener, NULL, NULL);

		if (client < 0 || fork() != 0)
			continue;

		GString *text = g_string_new("greetings\n");

		while (write_all(client, text->str, text->len) &&
		       read_some(client, g_string_truncate(text, 0), 1 << 16) > 0)
			continue;
		_exit(0);
	}
}
