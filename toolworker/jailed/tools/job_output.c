#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/jobs.h"

#define ARGS(ARG) \
	ARG(count, id, REQUIRED, "The job's number.") \
	ARG(number, wait, DEFAULT(0), "Seconds to wait for the job to end first.")

TOOL(job_output, ARGS, "Show a background job's state, and what it has printed since last asked.",
     .read_only = true, .kind = "read", .time_argument = "wait");

static bool run(struct call *call, const struct args *args, GError **error)
{
	struct job *job = jobs_find(call->extras->jobs, args->id, error);

	if (!job)
		return false;
	job_wait(job, args->wait);
	job_report(call->extras->jobs, job, call->output);
	return true;
}
