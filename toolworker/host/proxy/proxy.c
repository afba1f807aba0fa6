/* The proxy: the jail's one way to the network. It resolves a name once, connects to the address
 * that it checked, and has the monitor record each connection first.
 * May touch:  the network; to read, /etc and the resolver's other files.
 * Distrusts:  the jail's requests, and what names resolve to.
 * If subverted, it can reach any host, but not the workspace or the audit log. */
#include "toolworker/host/proxy/proxy.h"

#include <grp.h>
#include <netdb.h>
#include <poll.h>
#include <stdatomic.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/proxy/relay.h"
#include "toolworker/host/proxy/request.h"

enum {
	BREATHER_MS = 100,
	MOST_CONNECTIONS = 256,
	NOBODY = 65534,
	PATIENCE_SECONDS = 15
};

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

static struct {
	const char *const *allowed;
	int monitor;
	GMutex monitor_lock;
	atomic_int connections;
} proxy;

/* True once the monitor has written the record. */
static bool record(const struct endpoint *target, const char *address, const char *refusal)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&proxy.monitor_lock);
	g_autoptr(GString) line = g_string_new(NULL);

	if (!json_write_line(proxy.monitor,
	                     json_pack("{s:s, s:i, s:s, s:{s:s, s:i, s:s*, s:s*}}", "jsonrpc",
	                               "2.0", "id", 1, "method", "connection", "params", "host",
	                               target->host, "port", target->port, "address", address,
	                               "refusal", refusal)))
		return false;
	while (!g_str_has_suffix(line->str, "\n"))
		if (read_some(proxy.monitor, line, BUFSIZ) <= 0)
			return false;

	json_auto_t *reply = json_loads(line->str, 0, NULL);

	return json_object_get(reply, "result") != NULL;
}

static bool refuse(const struct endpoint *target, const char *address, GError **error)
{
	bool is_v6 = strchr(address ?: target->host, ':');
	g_autofree char *entry =
		g_strdup_printf(is_v6 ? "[%s]:%d" : "%s:%d", address ?: target->host, target->port);

	if (address)
		set_failure(error, EACCES,
		            "%s resolves to a private address, and %s is not in network.allow",
		            target->host, entry);
	else
		set_failure(error, EACCES, "%s is not in network.allow", entry);
	record(target, address, (*error)->message);
	return false;
}

static void be_impatient(int socket, int option, int seconds)
{
	setsockopt(socket, SOL_SOCKET, option, &(struct timeval){ seconds },
	           sizeof(struct timeval));
}

static bool try_address(const struct endpoint *target, const Addresses *at, const char *address,
                        int *server, GError **error)
{
	auto_fd int made = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (!record(target, address, NULL))
		return failure(error, "the connection could not be written to the audit log");
	be_impatient(made, SO_SNDTIMEO, PATIENCE_SECONDS);
	if (made < 0 || connect(made, at->ai_addr, at->ai_addrlen) < 0)
		return failure(error, "cannot connect to %s: %s", target->host,
		               g_strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
	be_impatient(made, SO_SNDTIMEO, 0);
	*server = g_steal_fd(&made);
	return true;
}

static bool connect_to(const struct endpoint *target, int *server, GError **error)
{
	g_autofree char *port = g_strdup_printf("%d", target->port);
	g_autoptr(Addresses) found = NULL;
	struct endpoint resolved = { .port = target->port };

	/* Before resolving, since a look-up alone can carry data out. */
	if (!hosts_allow(proxy.allowed, target))
		return refuse(target, NULL, error);

	int r = getaddrinfo(target->host, port, &(Addresses){ .ai_socktype = SOCK_STREAM }, &found);

	if (r != 0) {
		record(target, NULL, NULL);
		return failure(error, "cannot resolve %s: %s", target->host, gai_strerror(r));
	}
	for (const Addresses *at = found; at; at = at->ai_next) {
		if (getnameinfo(at->ai_addr, at->ai_addrlen, resolved.host, sizeof resolved.host,
		                NULL, 0, NI_NUMERICHOST) != 0 ||
		    !(address_is_public(at->ai_addr) || hosts_allow(proxy.allowed, &resolved)))
			continue;
		g_clear_error(error);
		if (try_address(target, at, resolved.host, server, error))
			return true;
	}
	return !*error && refuse(target, resolved.host, error);
}

/* Leaves in `received` what came after the head. */
static bool read_request(int client, GString *received, struct endpoint *target, GString *forward,
                         GError **error)
{
	const char *end;

	be_impatient(client, SO_RCVTIMEO, PATIENCE_SECONDS);
	while (!(end = memmem(received->str, received->len, "\r\n\r\n", 4)))
		if (received->len > LONGEST_HEAD || read_some(client, received, BUFSIZ) <= 0)
			return failure(error, "the request's head did not end within %d KiB",
			               LONGEST_HEAD >> 10);

	size_t length = end + 4 - received->str;
	bool parsed = request_parse(received->str, length, target, forward, error);

	g_string_erase(received, 0, length);
	return parsed;
}

static void answer(int client, const char *status, const char *why)
{
	dprintf(client,
	        "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
	        "Connection: close\r\n\r\n%s\n",
	        status, strlen(why) + 1, why);
}

static void serve(int client)
{
	g_autoptr(GString) received = g_string_new(NULL), forward = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	auto_fd int server = -1;
	struct endpoint target;

	if (!read_request(client, received, &target, forward, &error))
		return answer(client, "400 Bad Request", error->message);
	if (!connect_to(&target, &server, &error))
		return answer(client, error->code == EACCES ? "403 Forbidden" : "502 Bad Gateway",
		              error->message);
	if (forward->len == 0)
		dprintf(client, "HTTP/1.1 200 Connected\r\n\r\n");
	g_string_append_len(forward, received->str, received->len);
	if (write_all(server, forward->str, forward->len))
		relay(client, server);
}

static void *serve_thread(void *data)
{
	auto_fd int client = GPOINTER_TO_INT(data);

	serve(client);
	proxy.connections--;
	return NULL;
}

static void take_client(int listener)
{
	auto_fd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (client < 0 && (errno == EMFILE || errno == ENFILE))
		poll(NULL, 0, BREATHER_MS); /* it is still in the queue, so we would spin */
	if (client < 0)
		return;

	GThread *thread =
		proxy.connections++ < MOST_CONNECTIONS
			? g_thread_try_new(NULL, serve_thread, GINT_TO_POINTER(client), NULL)
			: NULL;

	if (thread) {
		g_thread_unref(thread);
		g_steal_fd(&client);
	} else {
		proxy.connections--;
		answer(client, "503 Service Unavailable", "the jail has too many connections open");
	}
}

static bool become_nobody(GError **error)
{
	/* EINVAL is from a user namespace that has no such user, whose root is not the host's. */
	return (setresgid(NOBODY, NOBODY, NOBODY) == 0 && setgroups(0, NULL) == 0 &&
	        setresuid(NOBODY, NOBODY, NOBODY) == 0) ||
	       errno == EINVAL || failure_errno(error, "cannot become user %d", NOBODY);
}

void proxy_main(const Config *config, int monitor, int handover)
{
	const struct confinement confinement = { .resolves_names = true,
		                                 .syscalls = SYSCALLS_READ | SYSCALLS_NETWORK };
	g_autoptr(GError) error = NULL;
	int listener = -1;
	char tag;

	proxy.allowed = config->network.allow;
	proxy.monitor = monitor;
	/* Root's own files in /etc are no business of a resolver's. */
	if ((geteuid() == 0 && !become_nobody(&error)) || !confine(&confinement, &error))
		report("proxy: %s", error->message);
	if (error || !socket_receive_fd(handover, &tag, &listener))
		_exit(EXIT_FAILED);

	struct pollfd watched[] = { { monitor, POLLRDHUP }, { listener, POLLIN } };

	while (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0 && !watched[0].revents)
		take_client(listener);
	_exit(EXIT_DONE);
}
