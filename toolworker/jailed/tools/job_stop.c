#include <signal.h>

#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/jobs.h"

#define ARGS(ARG) ARG(count, id, REQUIRED, "The job's number.")

TOOL(job_stop, ARGS, "End a background job and all that it started, and show its last output.",
     .kind = "execute");

enum {
	PATIENCE_SECONDS = 2
};

static void signal_runner(const struct job *job, int signal)
{
	pid_t runner = job->runner;

	if (runner > 0 && kill(runner, signal) == 0)
		job_wait(job, PATIENCE_SECONDS);
}

static bool run(struct call *call, const struct args *args, GError **error)
{
	struct job *job = jobs_find(call->extras->jobs, args->id, error);

	if (!job)
		return false;
	signal_runner(job, SIGTERM);
	signal_runner(job,
	              SIGKILL); /* if the job stopped its runner; the worker then ends the rest */
	job_report(call->extras->jobs, job, call->output);
	return true;
}
