/* The built-in tools. A new one is a file in this folder and a name in one of these lists. */
#include "toolworker/jailed/worker/dispatcher.h"

#define WORKSPACE_TOOLS(X) \
	X(bash) X(read_file) X(write_file) X(edit_file) X(glob) X(grep) X(job_output) X(job_stop)
#define TASK_TOOLS(X) X(task_create) X(task_list) X(task_update)

#define DECLARE(name) extern const struct tool name##_tool;
#define ADDRESS(name) &name##_tool,

WORKSPACE_TOOLS(DECLARE)
TASK_TOOLS(DECLARE)

bool dispatcher_register_defaults(Dispatcher *dispatcher, const char *tasks_dir, GError **error)
{
	static const struct tool *const workspace_tools[] = { WORKSPACE_TOOLS(ADDRESS) NULL };
	static const struct tool *const task_tools[] = { TASK_TOOLS(ADDRESS) NULL };

	return dispatcher_register_many(dispatcher, workspace_tools, error) &&
	       (!tasks_dir || dispatcher_register_many(dispatcher, task_tools, error));
}
