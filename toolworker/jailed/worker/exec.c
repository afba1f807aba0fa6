#include "toolworker/jailed/worker/exec.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"
#include "toolworker/jailed/worker/spawn.h"
#include "toolworker/jailed/worker/workspace.h"
#include "toolworker/shared/descendants.h"
#include "toolworker/shared/exec.h"

enum {
	PIPE_SIZE = 256 << 10,
	/* For `cmd > >(tee log)`, and for what is ending anyway. */
	STRAGGLER_MS = 200,
	TERM_GRACE_MS = 1000,
};

struct program {
	int client, signals, terminal;
	int streams[STREAMS];
	pid_t pid;
	int status;
	bool ended, tree_ended, told_to_stop;
};

static void program_clear(struct program *program)
{
	release_fd(&program->signals);
	release_fd(&program->terminal);
	for (int i = 0; i < STREAMS; i++)
		release_fd(&program->streams[i]);
}

static bool tell_client(const struct program *program, char news, int fd, GError **error)
{
	return socket_send_fd(program->client, news, fd) || failure(error, "the client has gone");
}

static bool make_terminal(struct program *program, const struct jail *jail, GError **error)
{
	auto_fd int master = -1;

	return spawn_open_terminal(jail, &master, &program->terminal, error) &&
	       tell_client(program, EXEC_TERMINAL, master, error);
}

/* Made here, so that the program owns it, and may open /dev/stdout. */
static bool make_pipe(struct program *program, int stream, GError **error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot make a pipe");

	auto_fd int clients = ends[stream == STDIN_FILENO];

	program->streams[stream] = ends[stream != STDIN_FILENO];
	fcntl(clients, F_SETPIPE_SZ, PIPE_SIZE);
	return tell_client(program, (char)stream, clients, error) &&
	       (stream != STDIN_FILENO ||
	        tell_client(program, EXEC_UNREAD, program->streams[stream], error));
}

static bool connect_client(struct program *program, const struct jail *jail, json_t *arguments,
                           GError **error)
{
	char start;

	if (json_is_true(json_object_get(arguments, "terminal")) &&
	    !make_terminal(program, jail, error))
		return false;
	for (int i = 0; i < STREAMS; i++) {
		const char *kind =
			json_as_text(json_array_get(json_object_get(arguments, "streams"), i));
		int shared = text_equal(kind, STREAM_TERMINAL) ? program->terminal
		                                               : program->streams[STDOUT_FILENO];

		if (text_equal(kind, STREAM_PIPE)) {
			if (!make_pipe(program, i, error))
				return false;
		} else if ((program->streams[i] = fcntl(shared, F_DUPFD_CLOEXEC, STREAMS)) < 0) {
			return failure_errno(error, "cannot copy a descriptor");
		}
	}
	return tell_client(program, EXEC_READY, -1, error) &&
	       ((read(program->client, &start, 1) == 1 && start == EXEC_START) ||
	        failure(error, "the client has gone"));
}

static char **environment_for(const struct jail *jail, json_t *given, const char *cwd)
{
	g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
	const char *name;
	json_t *value;

	for (char **entry = jail->environment; *entry; entry++)
		if (!g_strv_contains(unattended_variables, *entry))
			g_strv_builder_add(kept, *entry);

	char **environment = g_environ_setenv(g_strv_builder_end(kept), "PWD", cwd, true);

	json_object_foreach (given, name, value)
		environment = g_environ_setenv(environment, name, json_as_text(value), true);
	return environment;
}

static bool start(struct program *program, const struct jail *jail, json_t *arguments,
                  const char *cwd, GError **error)
{
	json_t *words = json_object_get(arguments, "argv");
	g_auto(GStrv) argv = g_new0(char *, json_array_size(words) + 1);
	g_auto(GStrv) environment =
		environment_for(jail, json_object_get(arguments, "environment"), cwd);
	sigset_t signals;

	for (size_t i = 0; i < json_array_size(words); i++)
		argv[i] = exec_word_bytes(json_array_get(words, i));
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM); /* from the worker */
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if ((program->signals = signalfd(-1, &signals, SFD_CLOEXEC)) < 0)
		return failure_errno(error, "cannot watch for signals");
	umask(json_get_integer(arguments, "umask"));
	return spawn_attached(jail, &(struct launch){ (const char *const *)argv, environment, cwd },
	                      program->streams, program->terminal, &program->pid, error);
}

static void take_signal(struct program *program)
{
	struct signalfd_siginfo signal;
	pid_t child;
	int status;

	if (read(program->signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGTERM)
		program->told_to_stop = true;
	while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
		if (child != program->pid || program->ended)
			continue;
		if (WIFSTOPPED(status))
			tell_client(program, EXEC_STOPPED, -1, NULL);
		else
			program->status = status;
		program->ended = !WIFSTOPPED(status);
	}
	program->tree_ended = child < 0;
}

static void take_order(struct program *program)
{
	unsigned char order;

	if (read(program->client, &order, 1) != 1) {
		program->client = -1;
		program->told_to_stop = true;
	} else if (!program->ended) {
		kill(order & EXEC_TO_GROUP ? -program->pid : program->pid, order & ~EXEC_TO_GROUP);
	}
}

static void await_event(struct program *program, int timeout_ms)
{
	struct pollfd watched[] = { { program->signals, POLLIN }, { program->client, POLLIN } };

	poll(watched, G_N_ELEMENTS(watched), timeout_ms);
	if (watched[0].revents)
		take_signal(program);
	if (watched[1].revents)
		take_order(program);
}

static void await_tree(struct program *program, int patience_ms)
{
	int64_t deadline = g_get_monotonic_time() / 1000 + patience_ms;

	for (int left = patience_ms; left > 0 && !program->tree_ended;
	     left = deadline - g_get_monotonic_time() / 1000)
		await_event(program, left);
}

/* Says whether the program left anything running. */
static bool await_end(struct program *program)
{
	while (!program->ended && !program->told_to_stop)
		await_event(program, -1);
	if (program->ended)
		await_tree(program, STRAGGLER_MS);

	bool left_some = program->ended && !program->tree_ended;

	if (!program->tree_ended && kill(-program->pid, SIGTERM) == 0) {
		kill(-program->pid, SIGCONT);
		await_tree(program, TERM_GRACE_MS);
	}
	descendants_end(NULL, NULL);
	return left_some;
}

static json_t *with_usage(json_t *result, json_t *usage)
{
	json_object_set_new(result, "usage", usage);
	return result;
}

json_t *exec_run(const struct jail *jail, const struct workspace *workspace, json_t *arguments,
                 int client)
{
	__attribute__((cleanup(program_clear))) struct program program = {
		client, -1, -1, { -1, -1, -1 }, .status = SIGKILL
	};
	g_autoptr(GError) error = NULL;
	g_autofree char *inside =
		workspace_resolve(workspace, json_get_text(arguments, "cwd") ?: ".", &error);

	if (!inside || !connect_client(&program, jail, arguments, &error))
		return result_new(OUTCOME_ERROR, "%s", error->message);

	g_autofree char *cwd = g_canonicalize_filename(inside, workspace->path);

	if (!start(&program, jail, arguments, cwd, &error))
		return with_usage(result_new(OUTCOME_ERROR, "%s", error->message),
		                  json_pack("{s:i}", "errno", error->code ?: EPERM));
	for (int i = 0; i < STREAMS; i++)
		release_fd(&program.streams[i]);

	bool left_some = await_end(&program);
	g_autofree char *how = describe_status(program.status);
	json_t *result = result_new(
		program.told_to_stop ? OUTCOME_CANCELLED
		: program.status     ? OUTCOME_ERROR
				     : OUTCOME_OK,
		"%s%s", how,
		left_some ? "\n[jail: What the program left running has been ended with it.]" : "");

	return with_usage(result, describe_usage(program.status, &(struct rusage){ 0 }, 0));
}
