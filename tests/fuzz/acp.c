/* agentd, with its client played by the input, a line at a time. Each line waits for its answer
 * unless it begins with a space; a request for permission takes the next line as its result. The
 * model is a script, the store is in memory, and the toolworker is a stand-in that runs nothing. */
#include <fcntl.h>
#include <sqlite3.h>

#include "agentd/server/route.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/socket.h"
#include "tests/fuzz/support/fuzz.h"

static const char script[] =
	"{\"text\": \"Wait.\", \"calls\": [{\"name\": \"bash\", \"arguments\": {\"command\": \"\"}}]}\n"
	"{\"text\": \"Done.\"}\n{\"text\": \"Again.\"}\n{\"text\": \"Last.\"}\n";

static struct {
	Server server;
	int connections[2]; /* from sessions' threads to the stand-in, which is in this one */
	int locks;
	int sessions;
	Rpc *editor;
	GPtrArray *lines, *workers;
	size_t next;
} world;

STAND_IN(char *, g_uuid_string_random, void)
{
	return g_strdup_printf("s%d", g_atomic_int_add(&world.sessions, 1));
}

STAND_IN(int, sqlite3_open_v2, const char *path, sqlite3 **db, int flags, const char *vfs)
{
	return sqlite3_open(":memory:", db);
}

STAND_IN(int, open, const char *path, int flags, ...)
{
	g_autofree char *locks = descriptor_path(world.locks);

	return openat(AT_FDCWD, flags & O_CREAT ? locks : path, flags & ~(O_CREAT | O_NOFOLLOW));
}

STAND_IN(bool, socket_connect, const char *address, int *fd, GError **error)
{
	int pair[2];

	socket_pair(pair);
	*fd = pair[0];
	return write_all(world.connections[0], &pair[1], sizeof pair[1]);
}

struct worker {
	Rpc *rpc;
	json_t *call;
};

static void on_greeting(void *worker, json_t *id, json_t *params)
{
	rpc_reply(((struct worker *)worker)->rpc, id,
	          json_pack("{s:{s:s, s:b}, s:[{s:s, s:{}}]}", "_meta", META_WORKSPACE, "/work",
	                    META_READ_ONLY, false, "tools", "name", "bash", "inputSchema"));
}

static void on_answer(void *context, json_t *answer, const GError *error)
{
	struct worker *worker = context;

	rpc_reply(worker->rpc, worker->call,
	          json_pack("{s:[{s:s, s:s}]}", "content", "type", "text", "text", "ran"));
}

static void on_call(void *owner, json_t *id, json_t *params)
{
	struct worker *worker = owner;

	json_decref(worker->call);
	worker->call = json_incref(id);
	rpc_request(worker->rpc, "elicitation/create",
	            json_pack("{s:{s:O}}", "_meta", META_REQUEST, id), on_answer, worker);
}

static void free_worker(void *data)
{
	g_autofree struct worker *worker = data;

	rpc_free(worker->rpc);
	json_decref(worker->call);
}

static int on_connection(sd_event_source *source, int from, uint32_t events, void *unused)
{
	static const struct rpc_method methods[] = {
		{ "initialize", on_greeting },   { "server/discover", on_greeting },
		{ METHOD_PROJECT, on_greeting }, { "tools/list", on_greeting },
		{ "tools/call", on_call },       { 0 }
	};
	static const struct rpc_service service = { methods };
	struct worker *worker = g_new0(struct worker, 1);
	int fd;

	g_assert(read(from, &fd, sizeof fd) == sizeof fd);
	worker->rpc = rpc_new(world.server.loop, fd, fd, &service, worker, NULL);
	g_ptr_array_add(world.workers, worker);
	return 0;
}

static GString *next_line(void)
{
	return world.next < world.lines->len ? world.lines->pdata[world.next++] : NULL;
}

static void on_permission(void *unused, json_t *id, json_t *params)
{
	const GString *line = next_line();

	rpc_reply(world.editor, id,
	          json_loads(line ? line->str : "", JSON_ALLOW_NUL, NULL) ?: json_null());
}

static void prepare(Server *server)
{
	g_autofree char *path = descriptor_path(memory_file(script, strlen(script)));
	g_autofree char *setting = g_strconcat("model.script=", path, NULL);
	struct options options = { .overrides = (char **)WORDS("model.provider=script", setting,
		                                               "agent.conversations_per_user=8") };

	server->settings = settings_load(&options, (char **)WORDS("@worker"), NULL);
	server->clients = g_ptr_array_new();
	server->routes = g_ptr_array_new();
	server->users = g_ptr_array_new();
	world.locks = memory_file("", 0);
	socket_pair(world.connections);
	g_assert(server->settings && sd_event_new(&server->loop) >= 0);
	g_assert(sd_event_add_io(server->loop, &server->acceptor, world.connections[1], EPOLLIN,
	                         on_connection, NULL) >= 0);
}

static void converse(Server *server)
{
	static const struct rpc_method methods[] = {
		{ "session/request_permission", on_permission }, { 0 }
	};
	static const struct rpc_service service = { methods };
	int pair[2];

	socket_pair(pair);
	client_admit(server, pair[1]);

	g_autoptr(Rpc) editor G_GNUC_UNUSED = world.editor =
		rpc_new(server->loop, pair[0], pair[0], &service, NULL, NULL);

	for (GString *line; (line = next_line());) {
		g_string_append_c(line, '\n');
		g_assert(write_all(pair[0], line->str, line->len));
		settle(server->loop);
		while (*line->str != ' ' && routes_are_busy(server->clients->pdata[0]))
			sd_event_run(server->loop, UINT64_MAX);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Server *server = &world.server;

	if (!server->loop)
		prepare(server);

	g_autoptr(Store) store = server->store = store_open("/nonexistent", NULL);
	g_autoptr(GPtrArray) lines G_GNUC_UNUSED = world.lines = input_lines(data, size);
	g_autoptr(GPtrArray) workers G_GNUC_UNUSED = world.workers =
		g_ptr_array_new_with_free_func(free_worker);

	assert(store);
	world.next = world.sessions = 0;
	converse(server);
	while (server->clients->len > 0 || server->routes->len > 0)
		sd_event_run(server->loop, UINT64_MAX);
	settle(server->loop);
	return 0;
}
