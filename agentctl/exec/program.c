#include "agentctl/exec/program.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agentctl/command.h"
#include "agentctl/exec/console.h"
#include "agentctl/exec/pipes.h"
#include "agentctl/exec/summary.h"
#include "agentctl/interrupt.h"
#include "agentctl/toolbox.h"
#include "common/exec.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/socket.h"
#include "common/text.h"

#define NEEDS_SOCKET \
	"the program's streams need a Unix socket straight to the toolworker, so run agentctl on its machine"

/* As env and timeout have them. */
enum {
	OWN_FAILURE = 125,
	CANNOT_RUN = 126,
	NOT_FOUND = 127,
};

enum {
	HURRY_MS = 2000
};

static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
	                         SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH };

/* What a person's programs go by. The jail has its own rules for all other variables. */
static const char *const preferences[] = {
	"TERM",        "COLORTERM",      "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION",
	"NO_COLOR",    "CLICOLOR",       "LS_COLORS", "PAGER",        "GIT_PAGER",
	"MANPAGER",    "LESS",           "EDITOR",    "VISUAL",       "GIT_EDITOR",
	"FORCE_COLOR", "CLICOLOR_FORCE", "CI",        NULL,
};

struct run {
	Console *console; /* null if the program gets no terminal, and once it has ended */
	Pipes *pipes;     /* null unless it is running */
	Summary *summary;
	int socket, signals;
	sd_event_source *on_socket, *on_signals;
	sigset_t caught, usual_mask;
	bool started, asked_to_stop;
	int64_t hurried_until; /* a signal that ends it must not leave us waiting for a reader */
	GError *error;
};

static GError **first_error(struct run *run)
{
	return run->error ? NULL : &run->error;
}

static void tell_jail(const struct run *run, int order)
{
	socket_send_fd(run->socket, (char)order, -1);
}

/* Hanging up ends the program, if it has not ended. */
static void disconnect(struct run *run)
{
	run->on_socket = sd_event_source_disable_unref(run->on_socket);
	run->on_signals = sd_event_source_disable_unref(run->on_signals);
	release_fd(&run->socket);
	release_fd(&run->signals);
	if (run->started)
		g_clear_pointer(&run->console, console_free);
	sigprocmask(SIG_SETMASK, &run->usual_mask, NULL);
	if (run->pipes)
		pipes_finish(g_steal_pointer(&run->pipes),
		             g_get_monotonic_time() < run->hurried_until ? HURRY_MS : FOREVER,
		             first_error(run));
}

/* So that the user's shell sees the job stop, and can continue it. */
static void stop_too(struct run *run)
{
	bool others_missed_it = run->console && console_is_raw(run->console);
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	if (run->console)
		console_suspend(run->console);
	kill(others_missed_it ? 0 : getpid(), SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &run->caught, NULL);
	run->asked_to_stop = false;
	if (run->console)
		console_resume(run->console);
	tell_jail(run, SIGCONT | EXEC_TO_GROUP);
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, int fd, uint32_t events G_GNUC_UNUSED,
                     void *data)
{
	struct run *run = data;
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof info) != sizeof info)
		return 0;

	int signal = (int)info.ssi_signo;
	bool from_terminal = info.ssi_code == SI_KERNEL;

	if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
		run->hurried_until = g_get_monotonic_time() + HURRY_MS * G_TIME_SPAN_MILLISECOND;
	run->asked_to_stop |= signal == SIGTSTP;
	if (run->console && (signal == SIGWINCH || signal == SIGCONT))
		console_refresh(run->console);
	else if (!from_terminal || !run->console || !console_signal(run->console, signal))
		tell_jail(run, signal | (from_terminal || signal == SIGHUP ? EXEC_TO_GROUP : 0));
	return 0;
}

static bool take_news(struct run *run, sd_event *loop, char news, int fd, GError **error)
{
	auto_fd int owned = fd;

	if (run->started) {
		if (news == EXEC_STOPPED && (run->console || run->asked_to_stop))
			stop_too(run);
		return true;
	}
	if (news == EXEC_TERMINAL && run->console)
		return console_connect(run->console, loop, g_steal_fd(&owned), error);
	if ((uint8_t)news < STREAMS)
		return pipes_connect(run->pipes, news, g_steal_fd(&owned), error);
	if (news == EXEC_UNREAD) {
		pipes_take_unread(run->pipes, g_steal_fd(&owned));
		return true;
	}
	run->started = true;
	tell_jail(run, EXEC_START);
	return sd_event_add_io(loop, &run->on_signals, run->signals, EPOLLIN, on_signal, run) >=
	               0 ||
	       failure(error, "cannot watch for signals");
}

static int on_news(sd_event_source *source, int socket, uint32_t events G_GNUC_UNUSED, void *data)
{
	struct run *run = data;
	char news;
	int fd;

	if (!socket_receive_fd(socket, &news, &fd) ||
	    !take_news(run, sd_event_source_get_event(source), news, fd, first_error(run)))
		disconnect(run);
	return 0;
}

/* It comes again if the policy had a question. From here on, signals are the program's. */
static void on_socket(void *data, sd_event *loop, int socket)
{
	struct run *run = data;

	disconnect(run);
	run->socket = socket;
	run->pipes = pipes_new();
	sigprocmask(SIG_BLOCK, &run->caught, NULL);
	run->signals = signalfd(-1, &run->caught, SFD_CLOEXEC | SFD_NONBLOCK);
	if (socket >= 0 &&
	    sd_event_add_io(loop, &run->on_socket, socket, EPOLLIN, on_news, run) >= 0)
		return;
	failure(first_error(run), NEEDS_SOCKET);
	disconnect(run);
}

static void on_record(void *data, const json_t *record)
{
	summary_add(((struct run *)data)->summary, record);
}

/* Ctrl-C at a question is the question's, and means no. */
static void on_question(void *data, bool begins)
{
	struct run *run = data;

	if (!run->started && begins)
		disconnect(run);
	if (!run->pipes)
		return;
	pipes_hold(run->pipes, begins);
	if (begins) {
		if (run->console)
			console_begin_question(run->console);
		sigprocmask(SIG_SETMASK, &run->usual_mask, NULL);
		return;
	}
	sigprocmask(SIG_BLOCK, &run->caught, NULL);
	interrupt_forgive();
	if (run->console)
		console_end_question(run->console);
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static json_t *streams_for(const Console *console)
{
	json_t *streams = json_array();

	for (int fd = 0; fd < STREAMS; fd++)
		json_array_append_new(
			streams,
			json_string(console_is(console, fd) ? STREAM_TERMINAL
		                    : fd == STDERR_FILENO && is_same_file(fd, STDOUT_FILENO)
		                            ? STREAM_STDOUT
		                            : STREAM_PIPE));
	return streams;
}

static bool is_configured(const Config *config, const char *name)
{
	for (const char *const *entry = config->jail.env; *entry; entry++)
		if (g_str_has_prefix(*entry, name) && (*entry)[strlen(name)] == '=')
			return true;
	return false;
}

static json_t *environment_for(const struct cli *cli, const struct program *program)
{
	json_t *environment = json_object();

	for (const char *const *name = preferences; *name; name++)
		if (g_getenv(*name) && !is_configured(cli->config, *name))
			json_object_set_new(environment, *name, json_from_text(g_getenv(*name)));
	json_object_update(environment, program->environment);
	return environment;
}

static json_t *request_for(const struct cli *cli, const struct program *program,
                           const Console *console, const char *workspace)
{
	g_autofree char *here = path_resolve(".");
	json_t *argv = json_array();
	mode_t mask = umask(0);

	umask(mask);
	for (const char *const *word = program->argv; *word; word++)
		json_array_append_new(argv, exec_word_new(*word));
	return json_pack("{s:o, s:o, s:o, s:o*, s:b, s:i}", "argv", argv, "streams",
	                 streams_for(console), "environment", environment_for(cli, program), "cwd",
	                 path_is_within(here, workspace) && !text_equal(here, workspace)
	                         ? json_from_text(here)
	                         : NULL,
	                 "terminal", console != NULL, "umask", (int)mask);
}

static bool end_as(int status, const char *message, GError **error)
{
	if (status)
		g_set_error_literal(error, ENDED_AS, status, message);
	return !status;
}

static bool fail_with(int code, const char *message, GError **error)
{
	return end_as(W_EXITCODE(code, 0), message, error);
}

static bool conclude(struct run *run, const struct program *program, json_t *result, GError **error)
{
	json_t *status = meta_get(result, META_STATUS);
	const char *text =
		json_get_text(json_array_get(json_object_get(result, "content"), 0), "text") ?: "";
	json_int_t cause = json_get_integer(status, "errno");
	bool ran = json_object_size(status) > 0 && !cause;
	bool denied = text_equal(json_as_text(meta_get(result, META_OUTCOME)), "denied");

	if (ran && !program->quiet)
		summary_print(run->summary, result, isatty(STDERR_FILENO));
	if (run->error)
		return fail_with(OWN_FAILURE, run->error->message, error);
	if (!ran)
		return fail_with(cause == ENOENT   ? NOT_FOUND
		                 : cause || denied ? CANNOT_RUN
		                                   : OWN_FAILURE,
		                 text, error);
	return end_as(W_EXITCODE(json_get_integer(status, "exit_status") & 0xff,
	                         json_get_integer(status, "signal") & 0x7f),
	              "", error);
}

/* Or a socket of ours would take the number, and be relayed to the program. */
static void fill_closed_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd < STREAMS)
		continue;
	release_fd(&fd);
}

static void choose_signals(struct run *run)
{
	struct sigaction now;

	sigprocmask(SIG_SETMASK, NULL, &run->usual_mask);
	sigemptyset(&run->caught);
	for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
		if (sigaction(passed_on[i], NULL, &now) == 0 &&
		    now.sa_handler != SIG_IGN) /* nohup */
			sigaddset(&run->caught, passed_on[i]);
}

static json_t *call(struct run *run, const struct cli *cli, const struct program *program,
                    GError **error)
{
	if (cli->remote) {
		failure(error, NEEDS_SOCKET);
		return NULL;
	}

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_t *greeting = toolbox ? toolbox_greeting(toolbox, error) : NULL;

	if (!greeting)
		return NULL;
	if (text_equal(json_as_text(meta_get(greeting, META_ISOLATION)), "namespaces"))
		run->console = console_open();
	else if (isatty(STDIN_FILENO) && !program->quiet)
		report("with jail.isolation=landlock the jail has no terminals, so the program gets pipes");

	json_t *result = toolbox_exec(
		toolbox,
		request_for(cli, program, run->console,
	                    json_as_text(meta_get(greeting, META_WORKSPACE)) ?: cli->workspace),
		&(struct exec_listener){ run, on_socket, on_record, on_question }, error);

	disconnect(run);
	g_clear_pointer(&run->console, console_free);
	return result;
}

bool program_run(const struct cli *cli, const struct program *program, GError **error)
{
	struct run run = { .summary = summary_new(), .socket = -1, .signals = -1 };
	g_autoptr(GError) why = NULL;

	fill_closed_streams();
	choose_signals(&run);

	json_auto_t *result = call(&run, cli, program, &why);
	bool succeeded = result ? conclude(&run, program, result, error)
	                        : fail_with(OWN_FAILURE, why->message, error);

	summary_free(run.summary);
	g_clear_error(&run.error);
	return succeeded;
}
