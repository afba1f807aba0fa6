/* A jail, while it is being built and from inside it. */
#pragma once

#include "toolworker/shared/plan.h"

struct jail {
	Plan *plan;
	int monitor; /* the worker's socket */
	int proxy;   /* which waits there for a listening socket; -1 if there is none */
	int warden;  /* from the worker to the process that built the jail, and back */
	uid_t uid;
	gid_t gid;
	char *repository; /* outside the workspace, for a linked worktree or a submodule */
	char *scratch;    /* under Landlock alone: the host folder that holds the next two */
	char *tmp, *home;
	char **environment;
	int workspace, tasks;
	int cgroup; /* a runner joins it by writing here; -1 without a limit on memory */
	int ruleset;
	int mount_events;
	GArray *covers; /* of struct cover */
	int underside;  /* a second view of the workspace, which nothing in the jail can reach */
};

/* Builds a jail and runs `worker` in it. The calling process becomes the warden, and exits once the
 * jail's last process has died. A failure is sent to `monitor`. */
G_NORETURN void jail_run(Plan *plan, int monitor, int proxy,
                         void (*worker)(struct jail *, const void *), const void *context);
