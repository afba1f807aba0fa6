/* The workspace's task list: tasks.json in the tasks folder, shared by all its connections. */
#pragma once

#include "toolworker/jailed/worker/call.h"

typedef struct {
	int folder; /* locked */
	json_t *document;
	json_t *list; /* of {id, subject, description, status}; borrowed from the document */
} Tasks;

/* Holds the list against other connections until it is closed. */
Tasks *tasks_open(const struct call *call, GError **error);
void tasks_close(Tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tasks, tasks_close)

bool tasks_save(Tasks *tasks, GError **error);
/* Appends "#3 [pending] Subject". */
void task_describe(GString *out, const json_t *task);
