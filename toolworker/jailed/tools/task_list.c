#include "common/json.h"
#include "common/text.h"
#include "toolworker/jailed/files/tasks.h"

TOOL(task_list, NO_ARGS, "List the workspace's tasks.", .read_only = true, .kind = "think",
     .runs = RUNS_IN_WORKER);

static bool run(struct call *call, const struct args *args G_GNUC_UNUSED, GError **error)
{
	g_autoptr(Tasks) tasks = tasks_open(call, error);
	json_t *task;
	size_t i;

	if (!tasks)
		return false;
	if (json_array_size(tasks->list) == 0)
		g_string_append(call->output, "There are no tasks.");
	json_array_foreach (tasks->list, i, task) {
		g_autoptr(GString) details = g_string_new(json_get_text(task, "description"));

		task_describe(call->output, task);
		g_string_replace(details, "\n", "\n    ", 0);
		if (details->len > 0 && !text_equal(json_get_text(task, "status"), "completed"))
			g_string_append_printf(call->output, "\n    %s", details->str);
		g_string_append_c(call->output, '\n');
	}
	return true;
}
