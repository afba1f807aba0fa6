/* The built-in tools. A new one is a file in this folder and a name in this list. */
#include "toolworker/jailed/worker/worker.h"

/* clang-format off */
#define TOOLS(X) \
	X(bash) X(read_file) X(write_file) X(edit_file) X(glob) X(grep) X(job_output) X(job_input) X(job_stop) \
	X(task_create) X(task_list) X(task_update)
/* clang-format on */

#define DECLARE(name) extern const struct tool name##_tool;
#define ADDRESS(name) &name##_tool,

TOOLS(DECLARE)

const struct tool *const builtin_tools[] = { TOOLS(ADDRESS) NULL };
