/* The proxy: the jail's one way to the network, started when a program there first tries it. It
 * only carries: the monitor decides on each name and address, and records it first.
 * May touch:  the network; the jail's loopback; to read, /etc and the resolver's other files.
 * Distrusts:  all that the jail sends, what names resolve to, and a company's proxy.
 * If subverted, it can reach any host, unrecorded, but not the workspace or the audit log. */
#include "toolworker/host/proxy/proxy.h"

#include <arpa/inet.h>
#include <grp.h>
#include <poll.h>

#include "common/files.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/proxy/connection.h"
#include "toolworker/host/proxy/dial.h"
#include "toolworker/host/proxy/dns.h"
#include "toolworker/host/proxy/handover.h"
#include "toolworker/host/proxy/peers.h"

enum {
	BREATHER_MS = 100,
	MOST_CONNECTIONS = 256, /* at once; more are refused */
	LONGEST_SYN = 128,
	LONGEST_URL = 4096,
	NOBODY = 65534,
};

#define TOO_MANY "the jail has 256 connections open, which is the limit"

/* What a thread is given. */
struct job {
	void (*serve)(const struct job *job);
	int socket;
	struct forward forward; /* for a port */
	struct syn syn;         /* for a SYN, and where it leads */
	struct endpoint target;
};

static struct {
	sd_event *loop;
	Rpc *monitor;
	Names *names;
	GThreadPool *threads;
	GPtrArray *jobs; /* that are under way */
	GMutex jobs_lock;
} proxy;

static void run_job(void *data, void *unused G_GNUC_UNUSED)
{
	struct job *job = data;

	job->serve(job);

	hold_lock(&proxy.jobs_lock);
	g_ptr_array_remove_fast(proxy.jobs, job);
}

static void ignore_reply(void *context G_GNUC_UNUSED, json_t *result G_GNUC_UNUSED,
                         const GError *error G_GNUC_UNUSED)
{
}

static bool start_job(const struct job *job)
{
	hold_lock(&proxy.jobs_lock);

	/* A program repeats its SYN for as long as it waits. */
	for (size_t i = 0; job->syn.to.sin_port && i < proxy.jobs->len; i++)
		if (memcmp(&((struct job *)proxy.jobs->pdata[i])->syn, &job->syn,
		           sizeof job->syn) == 0)
			return true;
	if (proxy.jobs->len == MOST_CONNECTIONS) {
		rpc_request(proxy.monitor, "note", json_pack("{s:s}", "text", TOO_MANY),
		            ignore_reply, NULL);
		return false;
	}

	struct job *own = g_memdup2(job, sizeof *job);

	g_ptr_array_add(proxy.jobs, own);
	g_thread_pool_push(proxy.threads, own, NULL); /* without a thread, it waits for one */
	return true;
}

static void syn_job(const struct job *job)
{
	serve_syn(job->socket, &job->syn, &job->target);
}

static void http_job(const struct job *job)
{
	serve_http_proxy(job->socket);
}

static void host_port_job(const struct job *job)
{
	serve_host_port(job->socket, &job->forward);
}

static void ssh_agent_job(const struct job *job)
{
	hand_to_signer(job->socket);
}

static void published_job(const struct job *job)
{
	serve_published_port(job->socket, &job->forward);
}

static int on_query(sd_event_source *source G_GNUC_UNUSED, int door, uint32_t events G_GNUC_UNUSED,
                    void *unused G_GNUC_UNUSED)
{
	uint8_t query[LONGEST_QUERY];
	struct sockaddr_in from;
	socklen_t size = sizeof from;
	ssize_t length = recvfrom(door, query, sizeof query, 0, (struct sockaddr *)&from, &size);
	g_autoptr(GByteArray) reply = dns_answer(proxy.names, query, MAX(length, 0));

	if (reply)
		sendto(door, reply->data, reply->len, 0, (struct sockaddr *)&from, size);
	return 0;
}

static int on_syn(sd_event_source *source G_GNUC_UNUSED, int door, uint32_t events G_GNUC_UNUSED,
                  void *unused G_GNUC_UNUSED)
{
	uint8_t packet[LONGEST_SYN];
	ssize_t length = read(door, packet, sizeof packet);
	struct job job = { syn_job, door };

	if (!syn_parse(packet, MAX(length, 0), &job.syn))
		return 0;
	job.target.port = ntohs(job.syn.to.sin_port);
	g_strlcpy(job.target.host,
	          names_find(proxy.names, job.syn.to.sin_addr) ?: inet_ntoa(job.syn.to.sin_addr),
	          sizeof job.target.host);
	if (!start_job(&job))
		syn_refuse(door, &job.syn);
	return 0;
}

static int on_client(sd_event_source *source G_GNUC_UNUSED, int door, uint32_t events G_GNUC_UNUSED,
                     void *pattern)
{
	struct job job = *(struct job *)pattern;
	auto_fd int client = job.socket = accept4(door, NULL, NULL, SOCK_CLOEXEC);

	if (client < 0 && (errno == EMFILE || errno == ENFILE))
		poll(NULL, 0, BREATHER_MS); /* it is still in the queue, so we would spin */
	if (client >= 0 && start_job(&job))
		g_steal_fd(&client);
	else if (client >= 0 && job.serve == http_job)
		http_refuse(client, "503 Service Unavailable", TOO_MANY);
	return 0;
}

/* The socket is watched for as long as the proxy lives. */
static bool watch(int socket, sd_event_io_handler_t handler, const struct job *pattern,
                  GError **error)
{
	return !(errno = -sd_event_add_io(proxy.loop, NULL, socket, EPOLLIN, handler,
	                                  g_memdup2(pattern, sizeof *pattern))) ||
	       failure_errno(error, "cannot watch a socket");
}

static bool take_doors(const struct network *network, int supervisor, GError **error)
{
	static const struct {
		enum door kind;
		sd_event_io_handler_t handler;
		void (*serve)(const struct job *job);
	} doors[] = {
		{ DOOR_DNS, on_query },
		{ DOOR_SYN, on_syn },
		{ DOOR_HTTP_PROXY, on_client, http_job },
		{ DOOR_HOST_PORT, on_client, host_port_job },
		{ DOOR_SSH_AGENT, on_client, ssh_agent_job },
	};
	size_t ports = 0;
	char kind = 0;
	int door;

	socket_send_fd(supervisor, DOOR_END, -1); /* in case it was the monitor that woke us */
	while (socket_receive_fd(supervisor, &kind, &door) && kind != DOOR_END) {
		struct job pattern = { 0 };

		if (kind == DOOR_HOST_PORT && ports < network->host_ports->len)
			pattern.forward =
				g_array_index(network->host_ports, struct forward, ports++);
		for (size_t i = 0; i < G_N_ELEMENTS(doors); i++) {
			pattern.serve = doors[i].serve;
			if (doors[i].kind == (enum door)kind &&
			    !watch(door, doors[i].handler, &pattern, error))
				return false;
		}
	}
	if (kind != DOOR_END) /* the jail has ended, and the monitor knows why */
		_exit(EXIT_DONE);
	return true;
}

static void on_publish(void *unused G_GNUC_UNUSED, json_t *id, json_t *params)
{
	struct job pattern = { published_job, .forward.to.port = json_get_integer(params, "to") };
	struct sockaddr_in at = { AF_INET,
		                  htons(json_get_integer(params, "from")),
		                  { htonl(INADDR_LOOPBACK) } };
	auto_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) < 0 ||
	    bind(listener, (struct sockaddr *)&at, sizeof at) < 0 ||
	    listen(listener, SOMAXCONN) < 0 || !watch(listener, on_client, &pattern, NULL))
		return rpc_refuse(proxy.monitor, id, RPC_REFUSED,
		                  "cannot listen on the host's port %d: %s", ntohs(at.sin_port),
		                  g_strerror(errno));
	g_steal_fd(&listener);
	rpc_reply(proxy.monitor, id, json_object());
}

static void on_closed(void *unused G_GNUC_UNUSED, const char *why G_GNUC_UNUSED)
{
	_exit(EXIT_DONE);
}

static bool become_nobody(GError **error)
{
	/* EINVAL is from a user namespace that has no such user, whose root is not the host's. */
	return (setresgid(NOBODY, NOBODY, NOBODY) == 0 && setgroups(0, NULL) == 0 &&
	        setresuid(NOBODY, NOBODY, NOBODY) == 0) ||
	       errno == EINVAL || failure_errno(error, "cannot become user %d", NOBODY);
}

static bool prepare(const struct network *network, int monitor, int supervisor, GError **error)
{
	static const struct rpc_method methods[] = { { "publish", on_publish }, { 0 } };
	static const struct rpc_service service = { methods, .closed = on_closed };
	const struct confinement confinement = { .resolves_names = true,
		                                 .syscalls = SYSCALLS_READ | SYSCALLS_NETWORK };

	raise_file_limit();
	/* Root's own files in /etc are no business of a resolver's. */
	if ((geteuid() == 0 && !become_nobody(error)) || !confine(&confinement, error))
		return false;
	proxy.names = names_new();
	proxy.jobs = g_ptr_array_new_with_free_func(g_free);
	return (sd_event_new(&proxy.loop) >= 0 || failure(error, "cannot make an event loop")) &&
	       (proxy.threads = g_thread_pool_new(run_job, NULL, -1, false, error)) &&
	       take_doors(network, supervisor, error) &&
	       (proxy.monitor = rpc_new(proxy.loop, monitor, monitor, &service, NULL, error)) &&
	       peers_connect(proxy.loop, proxy.monitor, supervisor, error);
}

void proxy_main(const Settings *settings, int monitor, int supervisor, int upstream, int injector,
                int signer)
{
	g_autoptr(GError) error = NULL;
	char url[LONGEST_URL] = "";

	if (upstream >= 0 && pread(upstream, url, sizeof url - 1, 0) < 0)
		_exit(EXIT_FAILED);
	release_fd(&upstream);
	handover_configure(&settings->plan->network, injector, signer);
	dial_through(settings->config->network.upstream ?: url,
	             text_from_environment("no_proxy") ?: text_from_environment("NO_PROXY"));
	if (prepare(&settings->plan->network, monitor, supervisor, &error))
		sd_event_loop(proxy.loop);
	else
		report("proxy: %s", error->message);
	_exit(EXIT_FAILED);
}
