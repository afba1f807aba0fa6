#include "toolworker/shared/descendants.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/error.h"

static void kill_with_group(pid_t child)
{
	pid_t group = getpgid(child);

	/* One blow for the whole group outruns a process that keeps forking. */
	if (group > 1 && group != getpgid(0))
		kill(-group, SIGKILL);
	kill(child, SIGKILL);
}

void descendants_end(bool (*spare)(pid_t child, void *context), void *context)
{
	g_autoptr(GArray) doomed = g_array_new(false, false, sizeof(pid_t));

	/* Each round orphans the next generation, which then becomes ours. */
	do {
		g_autoptr(GError) error = NULL;
		g_autofree char *children = NULL;

		if (!g_file_get_contents("/proc/thread-self/children", &children, NULL, &error))
			g_error("cannot end a command's processes: %s", error->message);
		g_array_set_size(doomed, 0);
		for (char *next = children; *next;) {
			pid_t child = strtol(next, &next, 10);

			if (child <= 0)
				break;
			if (!spare || !spare(child, context)) {
				kill_with_group(child);
				g_array_append_val(doomed, child);
			}
		}
		for (size_t i = 0; i < doomed->len; i++)
			waitpid(g_array_index(doomed, pid_t, i), NULL, __WALL);
	} while (doomed->len > 0);
}
