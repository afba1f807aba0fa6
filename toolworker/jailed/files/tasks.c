#include "toolworker/jailed/files/tasks.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "toolworker/jailed/files/rewrite.h"

#define NAME "tasks.json"
#define DRAFT "tasks.json.new"

enum {
	FORMAT_VERSION = 1,
	LARGEST_LIST = 4 << 20 /* bytes; a change that passes this is refused */
};

static bool load(Tasks *tasks, GError **error)
{
	auto_fd int fd =
		openat(tasks->folder, NAME, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	g_autoptr(GString) text = g_string_new(NULL);
	json_error_t problem;

	if (fd < 0 && errno == ENOENT)
		g_string_printf(text, "{\"version\": %d, \"tasks\": []}", FORMAT_VERSION);
	else if (fd < 0 || read_some(fd, text, LARGEST_LIST) < 0)
		return failure_errno(error, "cannot read it");
	if (!(tasks->document = json_loadb(text->str, text->len, 0, &problem)))
		return failure(error, "it is damaged at line %d: %s", problem.line, problem.text);
	if (json_get_integer(tasks->document, "version") > FORMAT_VERSION)
		return failure(error, "a newer version of agentd wrote it");
	tasks->list = json_object_get(tasks->document, "tasks");
	return json_is_array(tasks->list) ||
	       failure(error, "it is damaged: it has no list of tasks");
}

Tasks *tasks_open(const struct call *call, GError **error)
{
	const struct jail *jail = call->extras->jail;
	g_autoptr(Tasks) tasks = g_new0(Tasks, 1);

	tasks->folder = openat(jail->tasks, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (tasks->folder < 0)
		failure_errno(error, "cannot open %s", jail->plan->tasks_dir);
	else if (!lock_briefly(tasks->folder))
		failure(error, "the task list is locked by another process; try again");
	else if (!load(tasks, error))
		failure_within(error, "%s/" NAME, jail->plan->tasks_dir);
	else
		return g_steal_pointer(&tasks);
	return NULL;
}

void tasks_close(Tasks *tasks)
{
	release_fd(&tasks->folder);
	json_decref(tasks->document);
	g_free(tasks);
}

bool tasks_save(Tasks *tasks, GError **error)
{
	g_autofree char *text = json_dumps(tasks->document, JSON_INDENT(1));

	if (strlen(text) > LARGEST_LIST)
		return failure(error, "the task list would be over %d MiB", LARGEST_LIST >> 20);
	unlinkat(tasks->folder, DRAFT, 0);

	auto_fd int fd =
		openat(tasks->folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return (fd >= 0 && write_all(fd, text, strlen(text)) && fdatasync(fd) == 0 &&
	        renameat(tasks->folder, DRAFT, tasks->folder, NAME) == 0) ||
	       failure_errno(error, "cannot save the task list");
}

void task_describe(GString *out, const json_t *task)
{
	g_string_append_printf(out, "#%" JSON_INTEGER_FORMAT " [%s] %s",
	                       json_get_integer(task, "id"), json_get_text(task, "status") ?: "",
	                       json_get_text(task, "subject") ?: "");
}
