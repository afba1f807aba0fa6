#include <inttypes.h>

#include "common/json.h"
#include "toolworker/jailed/files/tasks.h"

#define ARGS(ARG) \
	ARG(count, id, REQUIRED, "The task's number.") \
	ARG(string, status, ONE_OF("pending", "in_progress", "completed"), "Its new status.")

TOOL(task_update, ARGS, "Change a task's status.", .kind = "think", .runs = RUNS_IN_WORKER);

static bool run(struct call *call, const struct args *args, GError **error)
{
	g_autoptr(Tasks) tasks = tasks_open(call, error);
	json_t *task;
	size_t i;

	if (!tasks)
		return false;
	json_array_foreach (tasks->list, i, task) {
		if (json_get_integer(task, "id") != args->id)
			continue;
		json_object_set_new(task, "status", json_string(args->status));
		if (!tasks_save(tasks, error))
			return false;
		task_describe(g_string_append(call->output, "Updated "), task);
		return true;
	}
	return failure(error, "there is no task %" PRId64 "; task_list shows them all", args->id);
}
