/* curl, outside and in the jail, against a server on an address that is not the loopback's. */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "common/files.h"
#include "tests/bench/bench.h"

/* tests/bench/run puts it on the namespace's only interface, and names it bench.test. */
#define ADDRESS "192.88.99.1"

enum {
	LARGE = 1 << 30,
	BLOCK = 16 << 20,
	CONNECTIONS = 200,
};

struct fetch {
	Server *jail; /* or null */
	const char *command, *expected;
};

G_NORETURN static void serve(int listener)
{
	int block = memfd_create("block", 0);

	expect(write_all(block, g_strnfill(BLOCK, 'x'), BLOCK), "cannot fill a file");
	for (char head[BUFSIZ];;) {
		auto_fd int client = accept(listener, NULL, NULL);
		ssize_t length = read(client, head, sizeof head);
		int size = length > 0 && memmem(head, length, "/large", 6) ? LARGE : 0;

		dprintf(client,
		        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", size);
		for (; size > 0; size -= BLOCK)
			for (off_t at = 0; at < BLOCK;)
				expect(sendfile(client, block, &at, BLOCK - at) > 0, "cannot send");
	}
}

static pid_t start_server(int *port)
{
	auto_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in at = { AF_INET, 0, { inet_addr(ADDRESS) } };

	expect(bind(listener, (struct sockaddr *)&at, sizeof at) == 0 &&
	               listen(listener, SOMAXCONN) == 0 &&
	               getsockname(listener, (struct sockaddr *)&at, &(socklen_t){ sizeof at }) ==
	                       0,
	       "cannot listen on " ADDRESS);
	*port = ntohs(at.sin_port);

	pid_t pid = fork();

	if (pid == 0)
		serve(listener);
	expect(pid > 0, "cannot fork");
	return pid;
}

static void fetch(void *data)
{
	const struct fetch *it = data;

	if (it->jail)
		bash(it->jail, it->command, it->expected);
	else
		expect(strstr(run(scratch, WORDS("bash", "-c", it->command)), it->expected),
		       "%s did not give %s", it->command, it->expected);
}

/* `command` is what follows curl and its usual options. */
static void compare_ways(const char *title, int rounds, Server *jail, const char *command,
                         const char *expected)
{
	const char *direct = format("curl -sf --noproxy '*' %s", command);

	compare(title, rounds, { "outside", fetch, &(struct fetch){ NULL, direct, expected } },
	        { "**in the jail**", fetch, &(struct fetch){ jail, direct, expected } },
	        { "by its `$http_proxy`", fetch,
	          &(struct fetch){ jail, format("curl -sf %s", command), expected } });
}

void bench_network(void)
{
	int port;
	pid_t server = start_server(&port);
	const char *site = format("bench.test:%d", port);
	Server *jail = toolworker_start(new_folder(), format("network.allow=%s", site));
	const char *large = format("-w %%{size_download} %s/large -o", site);

	compare_ways("Downloading 1 GiB to a file", 10, jail, format("%s large; rm large", large),
	             format("%d", LARGE));
	compare_ways("The same, to `/dev/null`", 10, jail, format("%s /dev/null", large),
	             format("%d", LARGE));
	compare_ways(format("%d connections, one after another", CONNECTIONS), 30, jail,
	             format("-w '%%{num_connects}%%{http_code}\\n' '%s/[1-%d]' | grep -c 1200",
	                    site, CONNECTIONS),
	             format("%d", CONNECTIONS));
	server_stop(jail);
	kill(server, SIGKILL);
}
