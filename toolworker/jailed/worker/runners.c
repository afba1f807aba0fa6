#include "toolworker/jailed/worker/runners.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/text.h"
#include "toolworker/jailed/worker/command.h"
#include "toolworker/jailed/worker/jobs.h"
#include "toolworker/jailed/worker/stopwatch.h"
#include "toolworker/shared/descendants.h"
#include "toolworker/shared/exec.h"
#include "toolworker/shared/mcp.h"

/* How long a runner gets to end a command by itself, and so to report its output. */
static const double GRACE_SECONDS = 2;

enum {
	MOST_IDLE = 2,
	TIMER_ACCURACY_US = 10000
};

struct Runners {
	sd_event *loop;
	const Catalogue *catalogue;
	struct workspace *workspace;
	const struct call_extras *extras;
	const struct runners_listener *listener;
	void *owner;
	GPtrArray *all;
	GQueue idle;
	unsigned lingering;
	GQueue waiting;  /* calls to MCP servers that are busy */
	json_t *started; /* the names of those that have ever served, as keys */
};

struct waiting_call {
	json_t *id, *request;
	const struct tool *tool;
};

struct runner {
	Runners *runners;
	pid_t pid;
	Channel *channel;
	sd_event_source *timer;
	bool cancelled;
	json_t *lingers; /* the id of a call that has ended, while its processes have not */
	char *server;    /* the MCP server that it runs, if any */
	bool read_only;  /* for that server, for good */
	/* Of the call in hand, if there is one: */
	json_t *id, *arguments;
	const struct tool *tool;
	double seconds;
	int64_t deadline; /* by the stopwatch */
};

static void start_waiting(Runners *runners);

Runners *runners_new(sd_event *loop, const Catalogue *catalogue, struct workspace *workspace,
                     const struct call_extras *extras, const struct runners_listener *listener,
                     void *owner)
{
	Runners *runners = g_new(Runners, 1);

	*runners = (Runners){ loop,     catalogue, workspace,         extras,
		              listener, owner,     g_ptr_array_new(), .started = json_object() };
	return runners;
}

static void finish_call(struct runner *runner, json_t *result)
{
	json_auto_t *id = g_steal_pointer(&runner->id);
	json_auto_t *arguments = g_steal_pointer(&runner->arguments);

	sd_event_source_set_enabled(runner->timer, SD_EVENT_OFF);
	runner->runners->listener->result(runner->runners->owner, id, runner->tool, arguments,
	                                  result);
}

static bool is_runner(pid_t pid, void *data)
{
	const GPtrArray *all = data;

	for (size_t i = 0; i < all->len; i++)
		if (((struct runner *)all->pdata[i])->pid == pid)
			return true;
	return false;
}

static json_t *unfinished(const struct runner *runner, bool timed_out, int status)
{
	const char *name = runner->tool->name;

	if (runner->cancelled)
		return result_new(OUTCOME_CANCELLED, TOOL_FAILED "it was cancelled", name);
	if (timed_out)
		return result_new(OUTCOME_TIMEOUT,
		                  TOOL_FAILED "TimeoutError: stopped after %g second%s", name,
		                  runner->seconds, plural(runner->seconds));

	g_autofree char *how = describe_status(status);

	return result_new(OUTCOME_ERROR, TOOL_FAILED "the process that ran it ended early: %s",
	                  name, how);
}

/* Its orphans have become the worker's, so they end even if a command killed the runner. */
static void bury(struct runner *runner, bool timed_out)
{
	Runners *runners = runner->runners;
	int status = 0;

	kill(runner->pid, SIGKILL);
	waitpid(runner->pid, &status, 0);
	g_ptr_array_remove_fast(runners->all, runner);
	g_queue_remove(&runners->idle, runner);
	descendants_end(is_runner, runners->all);
	jobs_runner_died(runners->extras->jobs, runner->pid);
	if (runner->lingers)
		runners->listener->job(runners->owner, runner->lingers);
	if (runner->lingers && --runners->lingering == 0)
		runners->listener->jobs(runners->owner, false);
	if (runner->id)
		finish_call(runner, unfinished(runner, timed_out, status));
	g_clear_pointer(&runner->channel, channel_free);
	sd_event_source_disable_unref(runner->timer);
	json_decref(runner->lingers);
	g_free(runner->server);
	g_free(runner);
	start_waiting(runners);
}

static void on_line(void *owner, const char *line, size_t length)
{
	struct runner *runner = owner;
	Runners *runners = runner->runners;
	json_auto_t *message = json_loadb(line, length, 0, NULL);
	json_t *progress = json_object_get(message, "progress");
	json_t *result = json_object_get(message, "result");

	if (!runner->id || !(progress || result))
		return bury(runner, false);
	if (progress)
		return runners->listener->progress(runners->owner, runner->id, progress);

	bool lingers = json_is_true(json_object_get(message, "lingers"));

	if (lingers && !runner->lingers) {
		runner->lingers = json_incref(runner->id);
		runners->listener->job(runners->owner, runner->id);
		if (runners->lingering++ == 0)
			runners->listener->jobs(runners->owner, true);
	}
	finish_call(runner, json_incref(result));
	if (runner->server)
		return lingers && !runner->cancelled ? start_waiting(runners) : bury(runner, false);
	if (!json_is_true(json_object_get(message, "idle")))
		return;
	/* After a cancellation a signal may still be waiting for it. */
	if (runner->cancelled || runners->idle.length >= MOST_IDLE)
		bury(runner, false);
	else
		g_queue_push_head(&runners->idle, runner);
}

static void on_overlong_line(void *runner, const struct envelope *envelope G_GNUC_UNUSED,
                             const char *why G_GNUC_UNUSED)
{
	bury(runner, false);
}

static void on_input_ended(void *runner)
{
	bury(runner, false);
}

static void on_broken(void *runner, const char *why G_GNUC_UNUSED)
{
	bury(runner, false);
}

/* A file tool can hold up the loop. So this counts from now rather than from the loop's last wake,
 * and a result that came meanwhile is taken first. */
static void set_timer(struct runner *runner, double seconds)
{
	runner->deadline = stopwatch_now() + seconds * G_USEC_PER_SEC;
	sd_event_source_set_time(runner->timer, g_get_monotonic_time() + seconds * G_USEC_PER_SEC);
	sd_event_source_set_priority(runner->timer, SD_EVENT_PRIORITY_NORMAL + 1);
	sd_event_source_set_enabled(runner->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data)
{
	struct runner *runner = data;
	int64_t left = runner->deadline - stopwatch_now();

	if (left > 0 && !runner->cancelled)
		set_timer(runner, (double)left / G_USEC_PER_SEC);
	else
		bury(runner, true);
	return 0;
}

static struct runner *fork_runner(Runners *runners, int client, GError **error)
{
	static const struct channel_listener listener = { on_line, on_overlong_line, on_input_ended,
		                                          on_broken };
	int pair[2] = { -1, -1 };
	bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0;
	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];
	pid_t pid = paired ? fork() : -1;

	if (pid < 0) {
		failure_errno(error, "cannot start a process");
		return NULL;
	}
	if (pid == 0)
		runner_main(theirs, client, runners->catalogue, runners->workspace,
		            runners->extras);

	struct runner *runner = g_new(struct runner, 1);
	int socket = g_steal_fd(&ours);

	*runner = (struct runner){ runners, pid };
	g_ptr_array_add(runners->all, runner);
	runner->channel = channel_new(runners->loop, socket, socket, &listener, runner, error);
	if (runner->channel &&
	    (sd_event_add_time(runners->loop, &runner->timer, CLOCK_MONOTONIC, UINT64_MAX,
	                       TIMER_ACCURACY_US, on_timer, runner) >= 0 ||
	     failure(error, "cannot set a timer")))
		return runner;
	bury(runner, false);
	return NULL;
}

static void stop(struct runner *runner)
{
	if (runner->cancelled)
		return;
	runner->cancelled = true;
	kill(runner->pid, SIGTERM);
	set_timer(runner, GRACE_SECONDS);
}

static struct runner *runner_of(const Runners *runners, const char *server)
{
	for (size_t i = 0; server && i < runners->all->len; i++)
		if (text_equal(((struct runner *)runners->all->pdata[i])->server, server))
			return runners->all->pdata[i];
	return NULL;
}

static bool start(Runners *runners, json_t *id, const struct tool *tool, json_t *request,
                  GError **error)
{
	json_t *arguments = json_object_get(request, "arguments");
	json_t *definition = json_object_get(request, "server");
	const char *server =
		text_equal(tool->name, MCP_LISTING) ? NULL : json_get_text(definition, "name");
	bool read_only = json_is_true(json_object_get(request, "read_only"));
	struct runner *runner = runner_of(runners, server);

	if (runner && !runner->id && runner->read_only != read_only)
		stop(runner);
	if (runner && (runner->id || runner->cancelled)) {
		struct waiting_call call = { json_incref(id), json_incref(request), tool };

		g_queue_push_tail(&runners->waiting, g_memdup2(&call, sizeof call));
		return true;
	}
	/* An idle runner has run commands, and so has given up openat2. */
	if (!runner && tool->runs == RUNS_COMMANDS)
		runner = g_queue_pop_head(&runners->idle);
	if (runner)
		kill(runner->pid, SIGCONT); /* in case a background job stopped it */
	else if (!(runner = fork_runner(runners, -1, error)))
		return false;
	if (server && !runner->server) {
		runner->server = g_strdup(server);
		runner->read_only = read_only;
		json_object_set(definition, "again", json_object_get(runners->started, server));
		json_object_set(runners->started, server, json_true());
	}

	json_t *asked = json_object_get(arguments, tool->time_argument);
	bool keeps_time = tool->runs == RUNS_COMMANDS || asked;

	runner->id = json_incref(id);
	runner->arguments = json_incref(arguments);
	runner->tool = tool;
	runner->seconds = CLAMP(asked ? json_number_value(asked) : runners->extras->timeout, 0,
	                        LONGEST_TIMEOUT);
	set_timer(runner, runner->seconds + (keeps_time ? GRACE_SECONDS : 0));
	channel_send(runner->channel, request);
	return true;
}

bool runners_start_exec(Runners *runners, json_t *id, json_t *arguments, int client, GError **error)
{
	struct runner *runner = fork_runner(runners, client, error);
	json_auto_t *request = json_pack("{s:O}", "arguments", arguments);

	if (!runner)
		return false;
	runner->id = json_incref(id);
	runner->arguments = json_incref(arguments);
	runner->tool = &exec_tool;
	channel_send(runner->channel, request);
	return true;
}

bool runners_start(Runners *runners, json_t *id, const struct tool *tool, json_t *arguments,
                   json_t *server, bool with_progress, bool read_only, GError **error)
{
	json_auto_t *request =
		json_pack("{s:s, s:O, s:O*, s:b, s:b}", "name", tool->name, "arguments", arguments,
	                  "server", server, "progress", with_progress, "read_only", read_only);

	return start(runners, id, tool, request, error);
}

/* Frees it, after giving it this result unless that is null. */
static void release(Runners *runners, struct waiting_call *call, json_t *result)
{
	if (result)
		runners->listener->result(runners->owner, call->id, call->tool,
		                          json_object_get(call->request, "arguments"), result);
	json_decref(call->id);
	json_decref(call->request);
	g_free(call);
}

/* Those that must wait on go back in the queue, in their order. */
static void start_waiting(Runners *runners)
{
	GQueue calls = runners->waiting;

	g_queue_init(&runners->waiting);
	for (struct waiting_call *call; (call = g_queue_pop_head(&calls));) {
		g_autoptr(GError) error = NULL;

		release(runners, call,
		        start(runners, call->id, call->tool, call->request, &error)
		                ? NULL
		                : result_new(OUTCOME_ERROR, TOOL_FAILED "%s", call->tool->name,
		                             error->message));
	}
}

void runners_cancel(Runners *runners, json_t *id)
{
	for (GList *link = runners->waiting.head; link; link = link->next) {
		struct waiting_call *call = link->data;

		if (json_equal(call->id, id)) {
			g_queue_delete_link(&runners->waiting, link);
			return release(runners, call,
			               result_new(OUTCOME_CANCELLED, TOOL_FAILED "it was cancelled",
			                          call->tool->name));
		}
	}
	for (size_t i = 0; i < runners->all->len; i++) {
		struct runner *runner = runners->all->pdata[i];

		if (json_equal(runner->id, id) || json_equal(runner->lingers, id))
			stop(runner);
	}
}

unsigned runners_lingering(const Runners *runners)
{
	unsigned count = 0;

	for (size_t i = 0; i < runners->all->len; i++) {
		const struct runner *runner = runners->all->pdata[i];

		count += runner->lingers && !runner->server;
	}
	return count;
}

bool runners_have_server(const Runners *runners)
{
	for (size_t i = 0; i < runners->all->len; i++)
		if (((const struct runner *)runners->all->pdata[i])->server)
			return true;
	return false;
}
