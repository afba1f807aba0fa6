#include "toolworker/jailed/worker/command.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/worker/capture.h"
#include "toolworker/jailed/worker/escapes.h"
#include "toolworker/jailed/worker/spawn.h"
#include "toolworker/jailed/worker/stopwatch.h"
#include "toolworker/jailed/worker/typing.h"
#include "toolworker/shared/descendants.h"

enum {
	READ_SIZE = 64 << 10,
	PROGRESS_SIZE = 4 << 10,       /* of one report; of more, the end is sent */
	PROGRESS_INTERVAL_US = 100000, /* between reports; output waits for the next */
	/* For `cmd > >(tee log)`, whose last words come just after the shell has gone; and so
	 * that the maintenance that git detaches after a commit does not count as a job. */
	STRAGGLER_US = 50000,
	/* Between SIGTERM and SIGKILL: enough for git to remove its lock. */
	TERM_GRACE_US = 300000,
	SHORT_PIPELINE = 4,
	FIRST_PROMPT_US = 5 * G_USEC_PER_SEC,
	PROMPT_LOOK_US = 20000,
	MOST_LAST_READS = 64,
};

typedef struct command {
	struct jobs *jobs;
	pid_t leader;
	int status;
	struct rusage before; /* of what this runner had reaped */
	long peak_kib;
	bool leader_ended, tree_ended, told_to_stop;
	int output, signals;
	enum escape_state escapes;
	GString *piece;

	/* Output goes to these while a call waits for it... */
	Capture *capture;
	void (*progress)(const char *text, size_t length);
	GString *unreported;
	int64_t next_report;
	/* ...or to a job's log, or else nowhere. */
	struct job *job;
	int log;
	GString *keys; /* that wait for room in its terminal; null if it has none */
} Command;

static void command_free(Command *command)
{
	release_fd(&command->output);
	release_fd(&command->signals);
	release_fd(&command->log);
	g_string_free(command->piece, true);
	g_string_free(command->unreported, true);
	if (command->keys)
		g_string_free(command->keys, true);
	g_free(command);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Command, command_free)

static Command *command_new(const struct call *call)
{
	Command *command = g_new(Command, 1);
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM); /* from the worker or job_stop */
	sigaddset(&signals, SIGUSR1); /* from job_input */
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*command = (Command){
		.jobs = call->extras->jobs,
		.status = SIGKILL, /* unless it is seen to end otherwise */
		.output = -1,
		.signals = signalfd(-1, &signals, SFD_CLOEXEC),
		.piece = g_string_new(NULL),
		.unreported = g_string_new(NULL),
		.next_report = g_get_monotonic_time() + PROGRESS_INTERVAL_US,
		.log = -1,
	};
	getrusage(RUSAGE_CHILDREN, &command->before);
	return command;
}

static bool start(Command *command, const struct call *call, const struct launch *launch,
                  GError **error)
{
	return (command->signals >= 0 || failure_errno(error, "cannot watch for signals")) &&
	       (launch->on_terminal ? spawn_on_terminal : spawn)(
		       call->extras->jail, launch, &command->leader, &command->output, error);
}

/* False if there was none. */
static bool take_output(Command *command, size_t most)
{
	GString *piece = g_string_truncate(command->piece, 0);
	ssize_t got = read_some(command->output, piece, most);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		release_fd(&command->output);
	if (got <= 0)
		return false;
	escapes_strip(&command->escapes, piece);
	if (command->keys)
		typing_follow(command->job, piece);
	if (command->job)
		job_log(command->jobs, command->log, piece);
	if (command->capture)
		capture_add(command->capture, piece);
	if (command->progress) {
		g_string_append_len(command->unreported, piece->str, piece->len);
		g_string_erase(command->unreported, 0,
		               tail_start(command->unreported, PROGRESS_SIZE));
	}
	return true;
}

static void pass_keys(Command *command)
{
	ssize_t written = write(command->output, command->keys->str, command->keys->len);

	g_string_erase(command->keys, 0, written < 0 && errno != EAGAIN ? -1 : MAX(written, 0));
}

static void take_what_is_waiting(Command *command)
{
	int waiting = 0;

	for (int i = 0; command->keys && i < MOST_LAST_READS && take_output(command, READ_SIZE);
	     i++)
		continue;
	if (command->output >= 0 && ioctl(command->output, FIONREAD, &waiting) == 0 && waiting > 0)
		take_output(command, waiting);
}

static void take_signal(Command *command)
{
	struct signalfd_siginfo signal;
	struct rusage usage;
	pid_t child;
	int status;

	if (read(command->signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGTERM)
		command->told_to_stop = true;
	if (command->keys && command->keys->len < LONGEST_INPUT)
		typing_take(command->job, command->keys);
	while ((child = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
		command->peak_kib = MAX(command->peak_kib, usage.ru_maxrss);
		if (child == command->leader && !command->leader_ended) {
			command->leader_ended = true;
			command->status = status;
		}
	}
	command->tree_ended = child < 0;
}

/* Holds back a last character that may be incomplete. */
static void report_progress(Command *command, int64_t now)
{
	GString *text = command->unreported;
	bool ends_whole = (unsigned char)text->str[text->len - 1] < 0x80;
	size_t length = ends_whole ? text->len : text_cut(text->str, text->len, text->len - 1);

	if (length > 0)
		command->progress(text->str, length);
	g_string_erase(text, 0, length);
	command->next_report = now + PROGRESS_INTERVAL_US;
}

/* Waits for one thing to happen, and deals with it. False once the deadline has passed. */
static bool await_event(Command *command, int64_t deadline)
{
	struct pollfd watched[] = {
		{ command->output, POLLIN | (command->keys && command->keys->len ? POLLOUT : 0) },
		{ command->signals, POLLIN }
	};
	int64_t now = g_get_monotonic_time();

	if (now >= deadline)
		return false;
	if (command->unreported->len > 0 && now >= command->next_report)
		report_progress(command, now);
	if (command->unreported->len > 0)
		deadline = MIN(deadline, command->next_report);
	poll(watched, G_N_ELEMENTS(watched), MIN((deadline - now) / 1000 + 1, INT_MAX));
	if (command->keys && watched[0].revents & POLLOUT)
		pass_keys(command);
	if (watched[0].revents & ~POLLOUT)
		take_output(command, READ_SIZE);
	if (watched[1].revents)
		take_signal(command);
	return true;
}

static void end_tree(Command *command)
{
	int64_t deadline = g_get_monotonic_time() + TERM_GRACE_US;

	if (!command->leader_ended && kill(-command->leader, SIGTERM) == 0)
		while (!command->tree_ended && await_event(command, deadline))
			continue;
	descendants_end(NULL, NULL);
	command->tree_ended = true;
}

/* False if the program had to be stopped. */
static bool await_leader(Command *command, double seconds)
{
	int64_t deadline = stopwatch_now() + seconds * G_USEC_PER_SEC, left;

	while (!command->leader_ended && !command->told_to_stop &&
	       (left = deadline - stopwatch_now()) > 0)
		await_event(command, g_get_monotonic_time() + MAX(left, G_TIME_SPAN_MILLISECOND));
	if (!command->leader_ended || command->told_to_stop) {
		end_tree(command);
		return false;
	}
	deadline = g_get_monotonic_time() + STRAGGLER_US;
	while (!command->tree_ended && await_event(command, deadline))
		continue;
	return true;
}

static json_int_t cpu_ms(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1000;
}

/* The runner's totals also cover processes that had to be killed. */
json_t *describe_usage(int status, const struct rusage *before, long peak_kib)
{
	bool exited = WIFEXITED(status);
	struct rusage now;

	getrusage(RUSAGE_CHILDREN, &now);

	json_int_t peak = now.ru_maxrss > before->ru_maxrss ? now.ru_maxrss : peak_kib;

	return json_pack("{s:i, s:I, s:o*}", exited ? "exit_status" : "signal",
	                 exited ? WEXITSTATUS(status) : WTERMSIG(status), "cpu_ms",
	                 cpu_ms(&now) - cpu_ms(before), "peak_memory",
	                 peak ? json_integer(peak * 1024) : NULL);
}

/* Whether this many more processes could start now. It finds out by trying. */
static bool has_room_for(int processes)
{
	for (int made = 0, status; made < processes; made++) {
		pid_t child = fork();

		if (child == 0)
			continue;

		bool fits = child > 0 && waitpid(child, &status, 0) == child && status == 0;

		if (made == 0)
			return fits;
		_exit(!fits);
	}
	_exit(0);
}

bool command_run(struct call *call, const struct launch *launch, double seconds, GError **error)
{
	g_autoptr(Command) command = command_new(call);
	g_autoptr(Capture) capture = capture_new(command->jobs, NULL);

	command->capture = capture;
	command->progress = call->extras->progress;
	if (!start(command, call, launch, error))
		return false;

	bool finished = await_leader(command, MIN(seconds, LONGEST_TIMEOUT));

	take_what_is_waiting(command);
	capture_present(capture, call->output);
	/* What it left running would make the next command fail too. */
	if (!command->tree_ended && !has_room_for(SHORT_PIPELINE)) {
		end_tree(command);
		g_string_append(call->output, "\n[jail: What it left running had used up "
		                              "jail.max_processes, so it was ended.]\n");
	}

	g_autofree char *how = describe_status(command->status);
	bool succeeded = finished && command->status == 0, cancelled = command->told_to_stop;

	call->extras->usage = describe_usage(command->status, &command->before, command->peak_kib);
	if (!command->tree_ended) {
		command->capture = NULL;
		command->progress = NULL;
		g_string_truncate(command->unreported, 0);
		call->extras->lingering = g_steal_pointer(&command);
	}
	if (finished)
		return succeeded || failure(error, "%s", how);
	call->extras->outcome = cancelled ? OUTCOME_CANCELLED : OUTCOME_TIMEOUT;
	if (cancelled)
		return failure(error, "it was cancelled");
	return failure(error, "TimeoutError: stopped after %g second%s, with all that it started",
	               seconds, plural(seconds));
}

static void await_first_prompt(Command *command, GString *out)
{
	struct job *job = command->job;
	int64_t began = g_get_monotonic_time();

	job->leader = command->leader;
	job->has_terminal = true;
	while (!command->tree_ended && !command->told_to_stop &&
	       !typing_sees_prompt(job, 0, began) &&
	       g_get_monotonic_time() < began + FIRST_PROMPT_US)
		await_event(command, g_get_monotonic_time() + PROMPT_LOOK_US);
	take_what_is_waiting(command);
	if (command->tree_ended) {
		job->status = command->status;
		job->runner = 0;
	}
	job_report(command->jobs, job, out);
}

bool command_run_in_background(struct call *call, const struct launch *launch, GError **error)
{
	g_autoptr(Command) command = command_new(call);

	if (!(command->job = jobs_add(command->jobs, &command->log, error)))
		return false;
	g_strlcpy(command->job->title, json_get_text(call->arguments, "command") ?: "",
	          sizeof command->job->title);
	command->keys = launch->on_terminal ? g_string_new(NULL) : NULL;
	if (!start(command, call, launch, error)) {
		jobs_runner_died(command->jobs, getpid());
		return false;
	}
	if (launch->on_terminal)
		await_first_prompt(command, call->output);
	else
		g_string_append_printf(call->output,
		                       "Started job %" PRId64
		                       ". Read it with job_output; end it with job_stop.",
		                       command->job->id);
	call->extras->lingering = g_steal_pointer(&command);
	return true;
}

void command_linger(struct command *command)
{
	while (!command->tree_ended && !command->told_to_stop)
		await_event(command, INT64_MAX);
	end_tree(command);
	take_what_is_waiting(command);
	if (command->job)
		command->job->status = command->status;
	command_free(command);
}

char *describe_status(int status)
{
	if (WIFEXITED(status))
		return g_strdup_printf("exit status %d", WEXITSTATUS(status));
	return g_strdup_printf("killed by signal %d (SIG%s)", WTERMSIG(status),
	                       sigabbrev_np(WTERMSIG(status)) ?: "RT");
}
