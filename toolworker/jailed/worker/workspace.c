#include "toolworker/jailed/worker/workspace.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/shared/jail.h"

enum {
	MOST_LINKS = 40, /* followed in one path, as in Linux */
	LEASE_TRIES = 1000,
	LEASE_PAUSE_US = 2000,
};

static int open_beneath(int folder, const char *path, int flags)
{
	struct open_how how = {
		/* Neither a FIFO nor a terminal can hold up the caller. */
		.flags = flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};

	return syscall(SYS_openat2, folder, path, &how, sizeof how);
}

/* Walks `rest` from `at`, an absolute path without links. Only links inside the workspace are
 * followed: outside it, a name is just a name. */
static bool walk(const struct workspace *workspace, GString *at, GString *rest)
{
	for (int links = 0; rest->len > 0;) {
		size_t length = strcspn(rest->str, "/"), parent = at->len;
		g_autofree char *name = g_strndup(rest->str, length);
		g_autofree char *target = NULL;

		g_string_erase(rest, 0, MIN(length + 1, rest->len));
		if (text_equal(name, "..") && at->len > 0)
			g_string_truncate(at, strrchr(at->str, '/') - at->str);
		if (!*name || text_equal(name, ".") || text_equal(name, ".."))
			continue;
		g_string_append_printf(at, "/%s", name);
		if (text_equal(at->str, workspace->alias))
			g_string_assign(at, workspace->path);
		if (!path_is_within(at->str, workspace->path) ||
		    !(target = g_file_read_link(at->str, NULL)))
			continue;
		if (++links > MOST_LINKS)
			return false;
		g_string_truncate(at, target[0] == '/' ? 0 : parent);
		g_string_prepend(g_string_prepend_c(rest, '/'), target);
	}
	return true;
}

char *workspace_resolve(const struct workspace *workspace, const char *path, GError **error)
{
	g_autoptr(GString) at = g_string_new(path[0] == '/' ? "" : workspace->path);
	g_autoptr(GString) rest = g_string_new(path);
	size_t root = strlen(workspace->path);

	if (rest->len == 0 || rest->len >= PATH_MAX)
		failure(error, "a path must have 1 to %d bytes", PATH_MAX - 1);
	else if (!walk(workspace, at, rest))
		failure(error, "%s leads into a loop of symbolic links", path);
	else if (!path_is_within(at->str, workspace->path) || g_str_has_prefix(path, "~/"))
		failure(error, "Path escapes workspace: %s", path);
	else
		return g_strdup(at->len > root ? at->str + root + 1 : ".");
	return NULL;
}

/* The kernel has the last word both times, so a link swapped in between leads nowhere. */
bool workspace_open(const struct workspace *workspace, const char *path, int flags, int *fd,
                    GError **error)
{
	*fd = open_beneath(workspace->fd, path, flags);
	if (*fd >= 0)
		return true;

	g_autofree char *resolved = workspace_resolve(workspace, path, error);

	if (!resolved)
		return false;
	/* O_NONBLOCK does not wait for a lease, and the keeper takes one on each file that it
	 * reads. */
	for (int tries = 0; tries < LEASE_TRIES; tries++) {
		*fd = open_beneath(workspace->fd, resolved, flags);
		if (*fd >= 0 || errno != EWOULDBLOCK)
			return *fd >= 0 || failure_errno(error, "cannot open %s", path);
		g_usleep(LEASE_PAUSE_US);
	}
	return failure(error, "cannot open %s: another program holds a lease on it", path);
}

static bool is_scratch(const struct jail *jail, const char *path)
{
	const Plan *plan = jail->plan;
	g_autofree char *barrier = plan_barrier(plan);

	if (!plan->namespaces)
		return path_is_within(path, jail->tmp);
	return (path_is_within(path, "/tmp") || path_is_within(path, "/var/tmp")) &&
	       (path_is_within(plan->tmp, plan->home) || !path_is_within(path, plan->home)) &&
	       !(barrier && path_is_within(path, barrier));
}

const struct workspace *workspace_for(const struct workspace *workspace, const char *path,
                                      bool to_write)
{
	/* A link that the workspace holds leads no further than a relative path does. */
	if (!workspace->root || *path != '/' || path_is_within(path, workspace->path) ||
	    path_is_within(path, workspace->alias))
		return workspace;

	g_autofree char *resolved = workspace_resolve(workspace->root, path, NULL);
	g_autofree char *real = g_strconcat("/", resolved, NULL);
	const struct exposure *around = plan_exposure_of(workspace->jail->plan, real);
	enum exposure_flags needed = EXPOSE_FILES | (to_write ? EXPOSE_WRITABLE : 0);

	if (!resolved || path_is_within(real, workspace->path))
		return workspace;
	return (around ? (around->flags & needed) == needed : is_scratch(workspace->jail, real))
	               ? workspace->root
	               : workspace;
}
