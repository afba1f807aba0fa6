#include "common/json.h"
#include "common/text.h"
#include "toolworker/jailed/files/tasks.h"

#define ARGS(ARG) \
	ARG(string, subject, REQUIRED, "What is to be done, in one line.") \
	ARG(string, description, DEFAULT(""), "Details.")

TOOL(task_create, ARGS, "Add a task to the workspace's list, which outlasts the conversation.",
     .kind = "think", .runs = RUNS_IN_WORKER);

static bool run(struct call *call, const struct args *args, GError **error)
{
	if (text_is_blank(args->subject))
		return failure(error, "the subject is empty");

	g_autoptr(Tasks) tasks = tasks_open(call, error);

	if (!tasks)
		return false;

	json_t *last = json_array_get(tasks->list, json_array_size(tasks->list) - 1);
	json_int_t id = MIN(json_get_integer(last, "id"), INT32_MAX) + 1;
	json_t *task = json_pack("{s:I, s:s, s:s, s:s}", "id", id, "subject", args->subject,
	                         "description", args->description, "status", "pending");

	json_array_append_new(tasks->list, task);
	if (!tasks_save(tasks, error))
		return false;
	task_describe(g_string_append(call->output, "Created "), task);
	return true;
}
