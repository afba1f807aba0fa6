#include "toolworker/host/supervisor/jail.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "policy/kernel/landlock.h"
#include "toolworker/host/supervisor/git.h"
#include "toolworker/host/supervisor/masks.h"
#include "toolworker/host/supervisor/steps.h"
#include "toolworker/shared/cgroup.h"

/* Room for the worker to fork when commands have used up their share. */
enum {
	SPARE_PROCESSES = 80
};

static bool find_repository(struct jail *jail, GError **error)
{
	Plan *plan = jail->plan;

	jail->repository = git_outside_repository(plan->workspace);
	return !jail->repository ||
	       plan_expose(plan, "the repository", jail->repository, !plan->read_only, error);
}

static bool limit_memory(struct jail *jail, GError **error)
{
	const Plan *plan = jail->plan;

	return !plan->cgroup || cgroup_make(plan->cgroup, plan->max_memory, &jail->cgroup, error);
}

static bool open_folders(struct jail *jail, GError **error)
{
	jail->workspace = open(jail->plan->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (jail->workspace < 0 || fchdir(jail->workspace) < 0)
		return failure_errno(error, "%s", jail->plan->workspace);
	jail->tasks = open(jail->plan->tasks_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return jail->tasks >= 0 || failure_errno(error, "%s", jail->plan->tasks_dir);
}

static bool grant_each(int ruleset, const char *const *paths, enum grant grants, GError **error)
{
	for (; *paths; paths++)
		if (!landlock_grant(ruleset, *paths, grants, error))
			return false;
	return true;
}

static bool list_paths(struct jail *jail, GError **error)
{
	const Plan *plan = jail->plan;
	enum grant use = GRANT_READ | GRANT_RUN, change = use | GRANT_WRITE;

	if (!landlock_begin(false, &jail->ruleset, error) ||
	    !grant_each(jail->ruleset, WORDS(jail->tmp, jail->home), change, error))
		return false;
	for (size_t i = 0; i < plan->exposures->len; i++) {
		const struct exposure *exposure = plan->exposures->pdata[i];

		if (!landlock_grant(jail->ruleset,
		                    plan->namespaces ? exposure->target : exposure->source,
		                    exposure->writable ? change : use, error))
			return false;
	}
	if (plan->namespaces)
		return landlock_grant(jail->ruleset, "/", use, error) &&
		       landlock_grant(jail->ruleset, "/dev/shm", change, error) &&
		       grant_each(jail->ruleset, WORDS("/dev", "/proc"), GRANT_DEVICE, error);
	return grant_each(jail->ruleset, WORDS("/proc", "/etc/passwd", "/etc/group"), GRANT_READ,
	                  error) &&
	       grant_each(
		       jail->ruleset,
		       WORDS("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
		       GRANT_READ | GRANT_DEVICE, error);
}

static bool lower_limit(int resource, rlim_t most, GError **error)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return failure_errno(error, "getrlimit");
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
	return setrlimit(resource, &limit) == 0 || failure_errno(error, "setrlimit");
}

static bool limit_resources(struct jail *jail, GError **error)
{
	const Plan *plan = jail->plan;

	/* Outside a user namespace of its own, the count would be of all the user's processes. */
	return (!plan->namespaces ||
	        lower_limit(RLIMIT_NPROC, plan->max_processes + SPARE_PROCESSES, error)) &&
	       lower_limit(RLIMIT_NOFILE, plan->max_open_files, error) &&
	       lower_limit(RLIMIT_CORE, 0, error);
}

static bool close_builders_files(struct jail *jail, GError **error G_GNUC_UNUSED)
{
	const int kept[] = { jail->monitor, jail->warden,  jail->workspace,
		             jail->tasks,   jail->ruleset, jail->cgroup };

	close_all_except(kept, G_N_ELEMENTS(kept));
	return true;
}

static bool drop_privileges(struct jail *jail G_GNUC_UNUSED, GError **error)
{
	return drop_capabilities(error) && forbid_new_privileges(error);
}

static bool restrict_paths(struct jail *jail, GError **error)
{
	auto_fd int ruleset = g_steal_fd(&jail->ruleset);

	return landlock_enforce(ruleset, error);
}

static bool filter_system_calls(struct jail *jail, GError **error)
{
	enum syscalls lists = SYSCALLS_FILES | SYSCALLS_OPENAT2 | SYSCALLS_FORK | SYSCALLS_PROGRAMS;

	if (jail->plan->namespaces) /* they lead nowhere but to the jail's own processes */
		lists |= SYSCALLS_UNIX | SYSCALLS_NETWORK | SYSCALLS_IPC;
	return syscalls_allow_only(lists, error);
}

enum when {
	NAMESPACES_AS_ROOT = 1 << 0,
	NAMESPACES_AS_USER = 1 << 1,
	LANDLOCK_AS_ROOT = 1 << 2,
	LANDLOCK_AS_USER = 1 << 3,
	NAMESPACES = NAMESPACES_AS_ROOT | NAMESPACES_AS_USER,
	LANDLOCK = LANDLOCK_AS_ROOT | LANDLOCK_AS_USER,
	ALWAYS = NAMESPACES | LANDLOCK,
};

static const char no_namespaces[] =
	"This machine seems to forbid namespaces, as default Docker containers and Ubuntu 24.04 do. "
	"Permit them (docs/security.md says how), or choose the weaker jail with "
	"-o jail.isolation=landlock";
static const char no_idmap[] =
	"Root's files cannot be lent to the jail here. Give the workspace to an ordinary user, or "
	"choose the weaker jail with -o jail.isolation=landlock";

/* The order is the design. The first failure ends the process: there is no partial jail. */
static const struct {
	enum when when;
	const char *name;
	jail_step *apply;
	const char *remedy; /* for when the kernel says that it is not permitted or not supported */
} steps[] = {
	{ ALWAYS, "find the repository", find_repository },
	{ ALWAYS, "limit memory", limit_memory },

	/* Root copies mounts while it can reach them; a user can only from inside a namespace. */
	{ NAMESPACES_AS_ROOT, "copy mounts", copy_mounts, no_namespaces },
	{ NAMESPACES_AS_ROOT, "map root's files", map_roots_files, no_idmap },
	{ NAMESPACES_AS_ROOT, "leave root", become_owner, no_namespaces },
	{ NAMESPACES, "enter namespaces", enter_namespaces, no_namespaces },
	{ NAMESPACES_AS_USER, "copy mounts", copy_mounts, no_namespaces },
	{ NAMESPACES, "raise the loopback interface", raise_loopback, no_namespaces },
	{ NAMESPACES, "listen for the proxy", listen_for_proxy },
	{ NAMESPACES, "change the root", change_root, no_namespaces },
	{ NAMESPACES, "furnish the root", furnish_root, no_namespaces },
	{ NAMESPACES, "hide secrets", covers_place }, /* reads the workspace, so not before now */

	{ LANDLOCK, "make scratch folders", make_scratch },
	{ LANDLOCK, "open the workspace", open_folders },
	{ LANDLOCK, "list the paths in reach", list_paths },
	{ LANDLOCK_AS_ROOT, "leave root", become_owner },

	{ ALWAYS, "furnish the home folder", furnish_home },
	{ ALWAYS, "start the worker", fork_worker }, /* from here on, in the worker alone */

	{ NAMESPACES, "mount /proc", mount_proc, no_namespaces }, /* while the host's is visible */
	{ NAMESPACES, "seal the root", seal_root },
	{ NAMESPACES, "open the workspace", open_folders },
	{ NAMESPACES, "list the paths in reach", list_paths },

	{ ALWAYS, "close inherited files",
	  close_builders_files }, /* they outlive every wall below */
	{ ALWAYS, "limit resources", limit_resources },
	{ ALWAYS, "drop privileges", drop_privileges }, /* the next two require it */
	{ ALWAYS, "restrict paths", restrict_paths },
	{ ALWAYS, "filter system calls", filter_system_calls }, /* last: it bans calls used above */
};

static bool is_refusal(const GError *error)
{
	static const int refusals[] = { EPERM, EACCES, ENOSYS, ENOSPC, EINVAL, EOPNOTSUPP };

	for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
		if (g_error_matches(error, FAILURE, refusals[i]))
			return true;
	return false;
}

static void tell_monitor(int monitor, const char *step, const GError *error, const char *remedy)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "cannot build the jail: cannot %s: %s", step, error->message);
	if (remedy && is_refusal(error))
		g_string_append_printf(text, ". %s", remedy);
	json_write_line(monitor, json_pack("{s:s, s:s, s:{s:o}}", "jsonrpc", "2.0", "method",
	                                   "failed", "params", "why", json_from_text(text->str)));
}

void jail_run(Plan *plan, int monitor, int proxy, void (*worker)(struct jail *, const void *),
              const void *context)
{
	enum when now = (plan->namespaces ? NAMESPACES : LANDLOCK) &
	                (geteuid() == 0 ? NAMESPACES_AS_ROOT | LANDLOCK_AS_ROOT
	                                : NAMESPACES_AS_USER | LANDLOCK_AS_USER);
	struct jail jail = {
		.plan = plan,
		.monitor = monitor,
		.proxy = proxy,
		.uid = geteuid() == 0 ? plan->owner : geteuid(),
		.gid = geteuid() == 0 ? plan->group : getegid(),
		.tmp = "/tmp",
		.home = plan->home,
		.cgroup = -1,
		.warden = -1,
		.mount_events = -1,
		.underside = -1,
		.covers = g_array_new(false, false, sizeof(struct cover)),
	};
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
		if (steps[i].when & now && !steps[i].apply(&jail, &error)) {
			tell_monitor(monitor, steps[i].name, error, steps[i].remedy);
			remove_scratch(&jail);
			_exit(EXIT_FAILED);
		}
	worker(&jail, context);
	_exit(EXIT_DONE);
}
