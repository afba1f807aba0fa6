/* Many connections to one toolworker: idle, and all working. */
#include <signal.h>

#include "common/socket.h"
#include "tests/bench/bench.h"

enum {
	MANY = 200,
	FEW = 4,
	ROUNDS_OF_WORK = 2000, /* in all, however many share them */
	IDLE_SECONDS = 5,
};

struct client {
	Server *server;
	const char *file;
	int rounds;
};

static struct client clients[MANY];

static void *work(void *data)
{
	struct client *client = data;

	for (int i = 0; i < client->rounds; i++) {
		bash(client->server, "true", "");
		call(client->server, "write_file",
		     json_pack("{s:s, s:o}", "path", client->file, "content",
		               json_sprintf("round %d", i)),
		     "");
		call(client->server, "read_file", json_pack("{s:s}", "path", client->file),
		     "round");
	}
	return NULL;
}

static void work_together(void *count)
{
	GThread *threads[MANY];

	for (int i = 0; i < GPOINTER_TO_INT(count); i++) {
		clients[i].rounds = ROUNDS_OF_WORK / GPOINTER_TO_INT(count);
		threads[i] = g_thread_new("client", work, &clients[i]);
	}
	for (int i = 0; i < GPOINTER_TO_INT(count); i++)
		g_thread_join(threads[i]);
}

static void connect_client(const char *address, int index)
{
	Server *server = g_new0(Server, 1);

	for (int tries = 0; !socket_connect(address, &server->socket, NULL); tries++) {
		expect(tries < 1000, "cannot connect to %s", address);
		g_usleep(10000);
	}
	server->replies = fdopen(server->socket, "r");
	clients[index] = (struct client){ mcp_greet(server), format("file-%d", index), 1 };
	work(&clients[index]);
}

static void measure_idling(pid_t launcher, int64_t memory_with_few)
{
	int64_t memory = tree_total(launcher, "smaps_rollup", "Pss:");

	g_usleep(G_USEC_PER_SEC);

	int64_t wakings = tree_total(launcher, "status", "\nvoluntary_ctxt_switches:");

	g_usleep(IDLE_SECONDS * G_USEC_PER_SEC);
	wakings = tree_total(launcher, "status", "\nvoluntary_ctxt_switches:") - wakings;
	print_fact("Each further idle connection", "%.2f MiB PSS; %d wake-ups in all, in %d s",
	           (memory - memory_with_few) / 1024.0 / (MANY - FEW), (int)wakings, IDLE_SECONDS);
}

void bench_connections(void)
{
	const char *folder = new_folder(), *address = format("@agentd-bench-%d", getpid());
	Server *daemon = server_start(
		folder, WORDS(PROGRAM("toolworker"), "--listen", address, "--workspace", folder));

	for (int i = 0; i < FEW; i++)
		connect_client(address, i);

	int64_t memory = geteuid() == 0 ? tree_total(daemon->pid, "smaps_rollup", "Pss:") : 0;

	for (int i = FEW; i < MANY; i++)
		connect_client(address, i);
	if (memory)
		measure_idling(daemon->pid, memory);
	else
		print_fact("Each further idle connection",
		           "skipped: only root may read their memory");
	compare("6,000 calls: `bash`, write, read", 5,
	        { "4 connections", work_together, GINT_TO_POINTER(FEW) },
	        { "200 connections", work_together, GINT_TO_POINTER(MANY) });
	for (int i = 0; i < MANY; i++)
		server_stop(clients[i].server);
	kill(daemon->pid, SIGTERM);
	server_stop(daemon);
}
