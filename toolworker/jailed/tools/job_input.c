#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/typing.h"

#define ARGS(ARG) \
	ARG(count, id, REQUIRED, "The job's number.") \
	ARG(string, text, REQUIRED, \
	    "The keys to type. A line feed is Enter, \\u0003 Ctrl-C and \\u0004 Ctrl-D.") \
	ARG(number, wait, DEFAULT(10), "Most seconds to wait for its next prompt, or its end.")

TOOL(job_input, ARGS,
     "Type to a job that has a terminal, and show what it has printed since last asked.",
     .kind = "execute", .subject = "text", .time_argument = "wait");

static bool run(struct call *call, const struct args *args, GError **error)
{
	struct job *job = jobs_find(call->extras->jobs, args->id, error);

	if (!job || !typing_send(job, args->text, args->wait, error))
		return false;
	job_report(call->extras->jobs, job, call->output);
	if (job->runner && *job->line)
		g_string_append(call->output, "\n[The last line that you typed has had no Enter.]");
	return true;
}
