#include "toolworker/jailed/mcp/server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/files.h"
#include "common/rpc.h"
#include "common/text.h"
#include "toolworker/jailed/worker/capture.h"
#include "toolworker/jailed/worker/spawn.h"
#include "toolworker/jailed/worker/stopwatch.h"
#include "toolworker/shared/descendants.h"

enum {
	READ_SIZE = 64 << 10,
	LAST_WORDS = 1500,
	GRACE_US = 300000, /* after the end of its input, and again after SIGTERM */
};

struct Server {
	sd_event *loop;
	Rpc *rpc; /* null once it has been ended */
	pid_t pid;
	int status;
	bool exited, told_to_stop;
	char *closed; /* why its output ended, if it has */
	int errors;   /* its stderr */
	GString *last_words;
	int64_t deadline;
};

static void on_ping(void *server, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((Server *)server)->rpc, id, json_object());
}

static void on_closed(void *server, const char *why)
{
	((Server *)server)->closed = g_strdup(why);
}

static bool take_errors(Server *server)
{
	GString *words = server->last_words;
	bool more = read_some(server->errors, words, READ_SIZE) > 0;

	g_string_erase(words, 0, tail_start(words, LAST_WORDS));
	return more;
}

static int on_errors(sd_event_source *source, int fd G_GNUC_UNUSED, uint32_t events G_GNUC_UNUSED,
                     void *server)
{
	return take_errors(server) ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *signal,
                     void *data)
{
	Server *server = data;
	pid_t child;
	int status;

	server->told_to_stop |= signal->ssi_signo == SIGTERM;
	while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
		if (child == server->pid && !server->exited) {
			server->exited = true;
			server->status = status;
		}
	return 0;
}

/* A server's exit counts only after all that it wrote has been read. */
static bool watch(Server *server, GError **error)
{
	sd_event_source *exits = NULL;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM); /* from the worker */
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int r = sd_event_new(&server->loop);

	if (r >= 0)
		r = sd_event_add_io(server->loop, NULL, server->errors, EPOLLIN, on_errors, server);
	if (r >= 0)
		r = sd_event_add_signal(server->loop, NULL, SIGTERM, on_signal, server);
	if (r >= 0)
		r = sd_event_add_signal(server->loop, &exits, SIGCHLD, on_signal, server);
	if (r >= 0)
		r = sd_event_source_set_priority(exits, SD_EVENT_PRIORITY_NORMAL + 1);
	if (r >= 0)
		r = sd_event_source_set_floating(exits, true);
	sd_event_source_unref(exits);
	return r >= 0 || failure(error, "cannot make an event loop: %s", g_strerror(-r));
}

static char **environment_for(const struct jail *jail, const json_t *variables)
{
	char **environment = g_strdupv(jail->environment);

	for (size_t i = 0; i < json_array_size(variables); i++) {
		g_auto(GStrv) parts =
			g_strsplit(json_as_text(json_array_get(variables, i)), "=", 2);

		environment = g_environ_setenv(environment, parts[0], parts[1], true);
	}
	return environment;
}

static bool make_pipe(int *reading, int *writing, GError **error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot make a pipe");
	*reading = ends[0];
	*writing = ends[1];
	return true;
}

static bool await_reply(void *data, sd_event *loop, json_int_t request G_GNUC_UNUSED)
{
	const Server *server = data;
	int64_t left = server->deadline - stopwatch_now();

	return left > 0 && server_is_running(server) && sd_event_run(loop, left) >= 0;
}

static bool launch(Server *server, const struct jail *jail, const json_t *definition,
                   GError **error)
{
	/* It is offered nothing: no roots, no sampling and no questions for the user. */
	static const struct rpc_method methods[] = { { "ping", on_ping }, { 0 } };
	static const struct rpc_service service = { methods, .closed = on_closed };
	g_auto(GStrv) environment = environment_for(jail, json_object_get(definition, "env"));
	struct launch launch = { WORDS(jail->plan->shell, "-c", "--",
		                       json_get_text(definition, "command"), "bash"),
		                 environment, jail->plan->workspace };
	auto_fd int to = -1;
	auto_fd int from = -1;
	auto_fd int input = -1;
	auto_fd int output = -1;
	auto_fd int errors = -1;

	if (!make_pipe(&input, &to, error) || !make_pipe(&from, &output, error) ||
	    !make_pipe(&server->errors, &errors, error) || !watch(server, error) ||
	    !spawn_attached(jail, &launch, (int[]){ input, output, errors }, -1, &server->pid,
	                    error))
		return false;
	fcntl(server->errors, F_SETFL, O_NONBLOCK);
	server->rpc =
		rpc_new(server->loop, g_steal_fd(&from), g_steal_fd(&to), &service, server, error);
	if (server->rpc)
		rpc_set_waiter(server->rpc, await_reply, server);
	return server->rpc;
}

Server *server_start(const struct jail *jail, const json_t *definition, int64_t deadline,
                     GError **error)
{
	g_autoptr(Server) server = g_new(Server, 1);

	*server = (Server){ .errors = -1, .last_words = g_string_new(NULL) };
	if (!launch(server, jail, definition, error))
		return NULL;

	json_auto_t *hello =
		server_request(server, "initialize",
	                       json_pack("{s:s, s:{}, s:{s:s, s:s}}", "protocolVersion",
	                                 "2025-11-25", "capabilities", "clientInfo", "name",
	                                 "agentd", "version", AGENTD_VERSION),
	                       deadline, error);

	if (!hello)
		return NULL;
	rpc_notify(server->rpc, "notifications/initialized", NULL);
	return g_steal_pointer(&server);
}

static void await_exit(Server *server)
{
	int64_t deadline = g_get_monotonic_time() + GRACE_US;

	for (int64_t left = GRACE_US; left > 0 && !server->exited;
	     left = deadline - g_get_monotonic_time())
		sd_event_run(server->loop, left);
}

/* Says whether it had gone before any signal. */
static bool stop(Server *server)
{
	g_clear_pointer(&server->rpc, rpc_free);
	if (server->pid <= 0)
		return false;
	await_exit(server);

	bool went = server->exited;

	if (!went && kill(-server->pid, SIGTERM) == 0)
		await_exit(server);
	descendants_end(NULL, NULL);
	take_errors(server);
	server->pid = 0;
	return went;
}

void server_free(Server *server)
{
	stop(server);
	sd_event_unref(server->loop);
	release_fd(&server->errors);
	g_string_free(server->last_words, true);
	g_free(server->closed);
	g_free(server);
}

bool server_is_running(const Server *server)
{
	return server->rpc && !server->exited && !server->closed && !server->told_to_stop;
}

static void give_up(Server *server, GError **error)
{
	bool timed_out = server_is_running(server), went = stop(server);
	g_autofree char *how = describe_status(server->status);
	const char *words = g_strstrip(server->last_words->str);
	g_autofree char *said =
		*words ? g_strconcat(". It last said:\n", words, NULL) : g_strdup("");

	if (server->told_to_stop)
		set_failure(error, ECANCELED, "it was cancelled, so the server was stopped");
	else if (timed_out)
		set_failure(error, ETIMEDOUT, "the server did not answer, so it was stopped%s",
		            said);
	else if (server->closed && !text_equal(server->closed, CHANNEL_CLOSED))
		failure(error, "the server was stopped: %s%s", server->closed, said);
	else
		failure(error, "the server ended: %s%s", went ? how : server->closed, said);
}

json_t *server_request(Server *server, const char *method, json_t *params, int64_t deadline,
                       GError **error)
{
	g_autoptr(GError) why = NULL;

	server->deadline = deadline;

	json_t *result = rpc_call(server->rpc, method, params, &why);

	if (why && why->domain == RPC_ERROR && !server->closed)
		failure(error, "%s: %.*s", method, LAST_WORDS, why->message);
	else if (why)
		give_up(server, error);
	return result;
}

static int on_readable(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                       uint32_t events G_GNUC_UNUSED, void *readable)
{
	*(bool *)readable = true;
	return 0;
}

bool server_idle(Server *server, int fd)
{
	sd_event_source *source = NULL;
	bool readable = false;
	int r = sd_event_add_io(server->loop, &source, fd, EPOLLIN, on_readable, &readable);

	while (r >= 0 && !readable && server_is_running(server))
		r = sd_event_run(server->loop, UINT64_MAX);
	sd_event_source_disable_unref(source);
	return readable;
}
