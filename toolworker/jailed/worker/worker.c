/* The worker: PID 1 of the jail. Checks each call against the policy, then dispatches it.
 * May touch:  the workspace, and its sockets to the monitor and the supervisor.
 * Distrusts:  tool arguments and all in the workspace, names and links included.
 * If subverted, it can spoil the workspace and lie, so the monitor checks every reply. */
#include "toolworker/jailed/worker/worker.h"

#include <fcntl.h>

#include "common/meta.h"
#include "common/rpc.h"
#include "common/text.h"
#include "toolworker/jailed/files/project.h"
#include "toolworker/jailed/files/tasks.h"
#include "toolworker/jailed/mcp/tools.h"
#include "toolworker/jailed/worker/differences.h"
#include "toolworker/jailed/worker/freeze.h"
#include "toolworker/jailed/worker/hints.h"
#include "toolworker/jailed/worker/home_files.h"
#include "toolworker/jailed/worker/jobs.h"
#include "toolworker/jailed/worker/listeners.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/jailed/worker/read_only.h"
#include "toolworker/jailed/worker/runners.h"
#include "toolworker/jailed/worker/secrets.h"
#include "toolworker/jailed/worker/stopwatch.h"
#include "toolworker/jailed/worker/typing.h"
#include "toolworker/jailed/worker/workspace.h"
#include "toolworker/jailed/worker/worktrees.h"
#include "toolworker/shared/exec.h"
#include "toolworker/shared/orders.h"

struct worker {
	const Settings *settings;
	Catalogue *catalogue; /* this connection's own */
	const struct jail *jail;
	sd_event *loop;
	Rpc *monitor;
	struct workspace workspace, root;
	struct call_extras extras; /* what every call starts from */
	Runners *runners;
	Secrets *secrets;
	Listeners *listeners;
	struct worktrees worktrees;
	struct differences differences;
	unsigned writers; /* calls in hand that may write */
};

/* Whether or not this fails, on_result() must follow. */
static bool prepare(struct worker *worker, const struct tool *tool, json_t *arguments,
                    GError **error)
{
	bool runs_commands = tool->runs == RUNS_COMMANDS;
	/* An MCP server could have kept a descriptor, and so get round a new freeze. */
	const char *command = runners_have_server(worker->runners)
	                              ? NULL
	                              : json_get_text(arguments, tool->shell_argument);

	if (!tool->read_only && worker->writers++ == 0)
		freeze_lift(worker->jail, worker->settings->policy, worker->monitor, command,
		            arguments, runners_lingering(worker->runners) == 0);

	if (runs_commands)
		differences_look(&worker->differences, worker->jail,
		                 json_get_text(arguments, tool->shell_argument));
	return secrets_begin_call(worker->secrets, !tool->read_only, error) &&
	       (!runs_commands || worktrees_protect(&worker->worktrees, worker->jail, error));
}

static void on_result(void *owner, json_t *id, const struct tool *tool, json_t *arguments,
                      json_t *result)
{
	struct worker *worker = owner;
	const char *command = json_get_text(arguments, tool->shell_argument);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	bool failed = !text_equal(json_get_text(result, "outcome"), OUTCOME_OK);

	/* The keeper can look while the notes are written, unless a freeze must come first. */
	if (tool->runs == RUNS_COMMANDS && runners_lingering(worker->runners) == 0)
		rpc_notify(worker->monitor, "ran", json_pack("{s:O}", "id", id));
	secrets_end_call(worker->secrets, tool, failed, notes);
	if (tool->runs == RUNS_COMMANDS)
		differences_note(&worker->differences, worker->jail, worker->settings->policy,
		                 command, failed, notes);
	hints_add(worker->jail, tool, command, notes, result);
	if (!tool->read_only && --worker->writers == 0 && runners_lingering(worker->runners) > 0)
		freeze_apply(worker->jail, worker->monitor);
	rpc_reply(worker->monitor, id, result);
}

static void on_progress(void *owner, json_t *id, json_t *text)
{
	rpc_notify(((struct worker *)owner)->monitor, "progress",
	           json_pack("{s:O, s:O}", "id", id, "text", text));
}

static void on_jobs(void *owner, bool running)
{
	struct worker *worker = owner;

	listeners_watch(worker->listeners, running);
	secrets_follow_jobs(worker->secrets, running);
	rpc_notify(worker->monitor, "jobs", json_pack("{s:b}", "running", running));
}

static void on_job(void *owner, json_t *id)
{
	rpc_notify(((struct worker *)owner)->monitor, "job", json_pack("{s:O}", "id", id));
}

/* Null if the call may run. The monitor words the refusal or the question, from the rule's name. */
static json_t *objection(const struct worker *worker, const struct tool *tool, json_t *arguments,
                         const json_t *params)
{
	const json_t *paths = json_object_get(params, "untracked");
	g_autofree const char **untracked = g_new0(const char *, json_array_size(paths) + 1);
	bool approved = json_is_true(json_object_get(params, "approved"));

	for (size_t i = 0; i < json_array_size(paths); i++)
		untracked[i] = json_as_text(json_array_get(paths, i));

	const char *command = json_get_text(arguments, tool->shell_argument);
	const char *folder = command ? json_get_text(arguments, "cwd") : NULL;
	g_autofree char *inside = workspace_resolve(&worker->workspace, folder ?: ".", NULL);
	g_autofree char *cwd = g_canonicalize_filename(inside ?: ".", worker->workspace.path);
	struct place place = { worker->workspace.path, cwd, worker->jail->home, untracked,
		               .environment = worker->jail->environment };
	const struct job *job =
		tool == &job_input_tool
			? jobs_find(worker->extras.jobs, json_get_integer(arguments, "id"), NULL)
			: NULL;
	auto_ruling struct ruling ruling =
		job ? typing_judge(worker->settings->policy, job, json_get_text(arguments, "text"),
	                           place)
		    : policy_judge(worker->settings->policy, tool->name, command, &place);

	if (ruling.verdict == VERDICT_ALLOW || (ruling.verdict == VERDICT_ASK && approved))
		return NULL;
	return json_pack("{s:s, s:o, s:o*}", "outcome",
	                 ruling.verdict == VERDICT_ASK ? OUTCOME_ASK : OUTCOME_DENIED, "rule",
	                 json_from_text(ruling.rule), "text", json_from_text(ruling.detail));
}

/* Null if the call may run, and then `arguments` is set. */
static json_t *check(const struct worker *worker, json_t *params, const struct tool **tool,
                     json_t **arguments)
{
	const char *name = json_get_text(params, "name") ?: "";
	g_autoptr(GError) error = NULL;

	if (json_is_true(
		    json_object_get(params, "exec"))) { /* the monitor has made these arguments */
		*tool = &exec_tool;
		*arguments = json_incref(json_object_get(params, "arguments"));
		return objection(worker, *tool, *arguments, params);
	}
	if (json_object_get(params, "server")) {
		*tool = mcp_tool(name);
		*arguments = json_incref(json_object_get(params, "arguments"));
		return json_is_object(*arguments)
		               ? objection(worker, *tool, *arguments, params)
		               : result_new(OUTCOME_ERROR,
		                            TOOL_FAILED "'arguments' must be an object", name);
	}
	*arguments = dispatcher_check(worker->catalogue, name, json_object_get(params, "arguments"),
	                              &error);
	*tool = catalogue_find(worker->catalogue, name, NULL);
	return *arguments ? objection(worker, *tool, *arguments, params)
	                  : result_new(OUTCOME_ERROR, "%s", error->message);
}

static void on_check(void *owner, json_t *id, json_t *params)
{
	const struct worker *worker = owner;
	json_auto_t *arguments = NULL;
	const struct tool *tool;

	rpc_reply(worker->monitor, id,
	          check(worker, params, &tool, &arguments)
	                  ?: result_new(OUTCOME_OK, "It may run."));
}

static bool is_builtin(const struct tool *tool)
{
	for (const struct tool *const *builtin = builtin_tools; *builtin; builtin++)
		if (*builtin == tool)
			return true;
	return false;
}

/* `read_only` is the client's wish. It leaves the task list, which is not the workspace's, open. */
static json_t *run_here(struct worker *worker, const struct tool *tool, json_t *arguments,
                        bool read_only)
{
	struct call_extras extras = worker->extras;

	if (read_only && text_equal(tool->kind, "edit"))
		return result_new(OUTCOME_ERROR, TOOL_FAILED "the workspace is read-only for now",
		                  tool->name);
	return ((tool->read_only || read_only) && !is_builtin(tool) ? read_only_dispatch_apart
	                                                            : dispatcher_dispatch)(
		worker->catalogue, tool->name, arguments, &worker->workspace, &extras);
}

static void on_call(void *owner, json_t *id, json_t *params)
{
	struct worker *worker = owner;
	json_auto_t *arguments = NULL;
	const struct tool *tool;
	json_t *refusal = check(worker, params, &tool, &arguments);
	g_autoptr(GError) error = NULL;

	if (refusal)
		return rpc_reply(worker->monitor, id, refusal);

	if (tool == &job_input_tool && json_is_true(json_object_get(params, "read_only")))
		return rpc_reply(
			worker->monitor, id,
			result_new(OUTCOME_ERROR,
		                   TOOL_FAILED
		                   "the workspace is read-only for now, and a job may write to it",
		                   tool->name));

	/* Of our own tools, only these write; job_stop must still be able to signal. */
	bool read_only = json_is_true(json_object_get(params, "read_only")) &&
	                 (!is_builtin(tool) || tool->runs == RUNS_COMMANDS ||
	                  text_equal(tool->kind, "edit"));

	if (prepare(worker, tool, arguments, &error) && tool->runs == RUNS_IN_WORKER)
		on_result(worker, id, tool, arguments,
		          run_here(worker, tool, arguments, read_only));
	else if (error || !runners_start(worker->runners, id, tool, arguments,
	                                 json_object_get(params, "server"),
	                                 json_is_true(json_object_get(params, "progress")),
	                                 read_only, &error))
		on_result(worker, id, tool, arguments,
		          result_new(OUTCOME_ERROR, TOOL_FAILED "%s", tool->name, error->message));
}

static void on_exec(void *owner, json_t *id, json_t *params)
{
	struct worker *worker = owner;
	auto_fd int client = rpc_take_fd(worker->monitor);
	json_auto_t *arguments = NULL;
	const struct tool *tool;
	json_t *refusal = check(worker, params, &tool, &arguments);
	g_autoptr(GError) error = NULL;

	if (refusal)
		return rpc_reply(worker->monitor, id, refusal);
	if (!prepare(worker, tool, arguments, &error) ||
	    (client < 0 && !failure(&error, "the client's socket did not reach the jail")) ||
	    !runners_start_exec(worker->runners, id, arguments, client, &error))
		on_result(worker, id, tool, arguments,
		          result_new(OUTCOME_ERROR, "%s", error->message));
}

static void on_project(void *owner, json_t *id, json_t *params)
{
	const struct worker *worker = owner;
	g_autoptr(GError) error = NULL;

	if (secrets_ensure(worker->secrets, &error))
		rpc_reply(worker->monitor, id,
		          project_describe(worker->jail->plan, &worker->workspace, params));
	else
		rpc_reply(worker->monitor, id,
		          json_pack("{s:[o]}", "problems", json_from_text(error->message)));
}

static void on_activity(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	struct worker *worker = owner;
	g_autoptr(Tasks) tasks = tasks_open(&(struct call){ .extras = &worker->extras }, NULL);

	rpc_reply(worker->monitor, id,
	          json_pack("{s:o, s:I, s:O*}", "jobs", jobs_running(worker->extras.jobs),
	                    "lingering", (json_int_t)runners_lingering(worker->runners), "tasks",
	                    tasks ? tasks->list : NULL));
}

static void on_cancel(void *owner, json_t *params)
{
	runners_cancel(((struct worker *)owner)->runners, json_object_get(params, "id"));
}

static void on_pause(void *owner G_GNUC_UNUSED, json_t *params)
{
	stopwatch_pause(json_is_true(json_object_get(params, "paused")));
}

static void on_ping(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((struct worker *)owner)->monitor, id,
	          json_pack("{s:O}", "left_out", ((struct worker *)owner)->jail->left_out));
}

static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	sd_event_exit(((struct worker *)owner)->loop, 0);
}

static const struct rpc_service service = {
	.methods =
		(const struct rpc_method[]){
			{ "ping", .request = on_ping },
			{ "check", .request = on_check },
			{ "call", .request = on_call },
			{ METHOD_EXEC, .request = on_exec },
			{ METHOD_PROJECT, .request = on_project },
			{ METHOD_ACTIVITY, .request = on_activity },
			{ "cancel", .notification = on_cancel },
			{ "pause", .notification = on_pause },
			{ 0 },
		},
	.closed = on_closed,
};

void worker_main(struct jail *jail, const Settings *settings)
{
	static const struct runners_listener listener = { on_result, on_progress, on_jobs, on_job };
	g_autoptr(GError) error = NULL;
	struct worker worker = { .settings = settings,
		                 .catalogue = catalogue_extend(settings->catalogue),
		                 .jail = jail,
		                 .differences.ended = g_get_monotonic_time() };

	worker.extras = (struct call_extras){
		.jail = jail,
		.jobs = jobs_new(jail->tmp, jail->plan->scratch_size),
		.timeout = worker.settings->config->tools.timeout,
	};
	worker.root = (struct workspace){ open("/", O_PATH | O_DIRECTORY | O_CLOEXEC), "" };
	worker.workspace = (struct workspace){ jail->workspace, jail->plan->workspace,
		                               jail->plan->alias, &worker.root, jail };
	worker.worktrees = worktrees_new(jail->plan);
	masks_init(jail);
	if (sd_event_new(&worker.loop) < 0)
		return report("cannot make an event loop");
	if (!stopwatch_init(&error) || !home_files_write(jail, &error) ||
	    !(worker.secrets = secrets_hide(jail, settings->policy, worker.loop,
	                                    worker.worktrees.repositories, &error))) {
		failure_within(&error, "cannot build the jail");
		return order_fail(jail->monitor, error->message);
	}
	worker.monitor =
		rpc_new(worker.loop, jail->monitor, jail->monitor, &service, &worker, &error);
	if (!worker.monitor)
		return report("%s", error->message);
	worker.listeners = listeners_new(worker.loop, worker.monitor, &jail->plan->network);
	rpc_accept_fds(worker.monitor);
	worker.runners = runners_new(worker.loop, worker.catalogue, &worker.workspace,
	                             &worker.extras, &listener, &worker);
	sd_event_loop(worker.loop);
}
