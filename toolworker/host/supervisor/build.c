#include "toolworker/host/supervisor/supervisor.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "policy/kernel/landlock.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/shared/cgroup.h"
#include "toolworker/shared/orders.h"

/* Room for the worker to fork when commands have used up their share. */
enum {
	SPARE_PROCESSES = 80
};

static bool limit_memory(struct build *build, GError **error)
{
	const Plan *plan = build->plan;

	return !plan->cgroup ||
	       cgroup_make(plan->cgroup, plan->max_memory, &build->jail.cgroup, error);
}

static bool open_folders(struct build *build, GError **error)
{
	build->jail.workspace = open(build->plan->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (build->jail.workspace < 0 || fchdir(build->jail.workspace) < 0)
		return failure_errno(error, "%s", build->plan->workspace);
	build->jail.tasks = open(build->plan->tasks_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return build->jail.tasks >= 0 || failure_errno(error, "%s", build->plan->tasks_dir);
}

static bool grant_each(int ruleset, const char *const *paths, enum grant grants, GError **error)
{
	for (; *paths; paths++)
		if (!landlock_grant(ruleset, *paths, grants, error))
			return false;
	return true;
}

static bool begin_ruleset(struct build *build, GError **error)
{
	return landlock_begin(false, &build->ruleset, error);
}

/* A link needs no grant of its own, and one on it would go to whatever it leads to. */
bool grant_etc(struct build *build, GError **error)
{
	const Plan *plan = build->plan;
	auto_fd int etc = open(plan->namespaces ? HOST_ETC : "/etc", O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < plan->public_etc->len; i++)
		if (!landlock_grant_below(build->ruleset, etc, plan->public_etc->pdata[i],
		                          GRANT_READ | GRANT_RUN, error))
			return failure_within(error, "cannot grant access to /etc");
	return true;
}

static bool list_paths(struct build *build, GError **error)
{
	const Plan *plan = build->plan;
	enum grant use = GRANT_READ | GRANT_RUN, change = use | GRANT_WRITE;

	for (size_t i = 0; i < build->mounts->len; i++) {
		const struct mount *mount = &g_array_index(build->mounts, struct mount, i);
		bool writable = mount->flags & EXPOSE_WRITABLE || mount->kind == MOUNT_CACHE;

		if (!text_equal(mount->target, HOST_ETC) &&
		    !path_is_within(mount->target, PRIVATE) &&
		    !landlock_grant(build->ruleset, mount->target, writable ? change : use, error))
			return false;
	}
	if (plan->namespaces)
		return landlock_grant(build->ruleset, "/", GRANT_LIST, error) &&
		       landlock_grant(build->ruleset, "/etc", use, error) &&
		       landlock_grant(build->ruleset, JAIL_SSH_AGENT, GRANT_CONNECT, error) &&
		       grant_each(build->ruleset, WORDS("/dev", "/proc"), use | GRANT_DEVICE,
		                  error);
	for (size_t i = 0; i < plan->exposures->len; i++) {
		const struct exposure *exposure = plan->exposures->pdata[i];

		if (!landlock_grant(build->ruleset, exposure->source,
		                    exposure->flags & EXPOSE_WRITABLE ? change : use, error))
			return false;
	}
	return grant_each(build->ruleset, WORDS(build->jail.tmp, build->jail.home), change,
	                  error) &&
	       grant_each(build->ruleset, WORDS("/proc", "/etc/passwd", "/etc/group"), GRANT_READ,
	                  error) &&
	       grant_each(
		       build->ruleset,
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

static bool limit_resources(struct build *build, GError **error)
{
	const Plan *plan = build->plan;

	/* Outside a user namespace of its own, the count would be of all the user's processes. */
	return (!plan->namespaces ||
	        lower_limit(RLIMIT_NPROC, plan->max_processes + SPARE_PROCESSES, error)) &&
	       lower_limit(RLIMIT_NOFILE, plan->max_open_files, error) &&
	       lower_limit(RLIMIT_CORE, 0, error);
}

static bool close_builders_files(struct build *build, GError **error G_GNUC_UNUSED)
{
	const int kept[] = { build->jail.monitor, build->jail.supervisor, build->jail.workspace,
		             build->jail.tasks,   build->ruleset,         build->jail.cgroup };

	close_all_except(kept, G_N_ELEMENTS(kept));
	return true;
}

static bool drop_privileges(struct build *build G_GNUC_UNUSED, GError **error)
{
	return drop_capabilities(error) && forbid_new_privileges(error);
}

static bool restrict_paths(struct build *build, GError **error)
{
	auto_fd int ruleset = g_steal_fd(&build->ruleset);

	/* It says when it has added the grants for /etc. */
	if (read(build->jail.supervisor, &(char){ 0 }, 1) != 1)
		return failure(error, "the supervisor has gone");
	return landlock_enforce(ruleset, error);
}

static bool filter_system_calls(struct build *build, GError **error)
{
	enum syscalls lists = SYSCALLS_FILES | SYSCALLS_OPENAT2 | SYSCALLS_FORK | SYSCALLS_PROGRAMS;

	if (build->plan->namespaces) /* they lead nowhere but to the jail's own processes */
		lists |= SYSCALLS_UNIX | SYSCALLS_NETWORK | SYSCALLS_IPC | SYSCALLS_SCHEDULING;
	if (build->plan->is_setgid) /* so is each folder there, and chmod keeps the bit */
		lists |= SYSCALLS_SETGID;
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
static const char no_capability[] =
	"As uid 0 the jail needs CAP_SYS_ADMIN, which a container lacks by default. Run toolworker "
	"as an ordinary user, who needs no capability, or choose the weaker jail with "
	"-o jail.isolation=landlock";
static const char no_network[] =
	"For a jail with no network, set network.ask=false and no other network key";
static const char no_idmap[] =
	"Root's files cannot be lent to the jail here. Give the workspace to an ordinary user, or "
	"choose the weaker jail with -o jail.isolation=landlock";

/* The order is the design. The first failure ends the process: there is no partial jail. */
static const struct {
	enum when when;
	const char *name;
	build_phase *apply;
	const char *remedy; /* for when the kernel says that it is not permitted or not supported */
} phases[] = {
	{ ALWAYS, "open the home folder", open_home },
	{ NAMESPACES, "list mounts", list_mounts },
	{ ALWAYS, "limit memory", limit_memory },

	/* Root copies mounts while it can reach them; a user can only from inside a namespace. */
	{ NAMESPACES_AS_ROOT, "copy mounts", copy_mounts, no_capability },
	{ NAMESPACES_AS_ROOT, "map root's files", map_roots_files, no_idmap },
	{ NAMESPACES_AS_ROOT, "leave root", become_owner, no_namespaces },
	{ NAMESPACES, "enter namespaces", enter_namespaces, no_namespaces },
	{ NAMESPACES_AS_USER, "copy mounts", copy_mounts, no_namespaces },
	{ NAMESPACES, "raise the loopback interface", raise_loopback, no_namespaces },
	{ NAMESPACES, "open the way to the proxy", open_doors, no_network },
	{ NAMESPACES, "change the root", change_root, no_namespaces },
	{ NAMESPACES, "furnish the root", furnish_root, no_namespaces },
	{ NAMESPACES, "open the way to the ssh-agent", open_ssh_door },
	{ NAMESPACES, "hide logins", place_masks },

	{ ALWAYS, "begin the list of paths to allow", begin_ruleset },

	{ LANDLOCK, "make scratch folders", make_scratch },
	{ LANDLOCK, "open the workspace", open_folders },
	{ LANDLOCK, "list the paths to allow", list_paths },
	{ LANDLOCK_AS_ROOT, "leave root", become_owner },

	{ ALWAYS, "set the environment", set_environment },
	/* From here on, in the worker alone. Meanwhile the supervisor does grant_etc(). */
	{ ALWAYS, "start the worker", fork_worker },

	{ NAMESPACES, "mount /proc", mount_proc, no_namespaces }, /* while the host's is visible */
	{ NAMESPACES, "seal the root", seal_root },
	{ NAMESPACES, "open the workspace", open_folders },
	{ NAMESPACES, "list the paths to allow", list_paths },

	{ ALWAYS, "close inherited files",
	  close_builders_files }, /* they outlive every restriction below */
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

static void tell_monitor(int monitor, const char *phase, const GError *error, const char *remedy)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "cannot build the jail: cannot %s: %s", phase, error->message);
	if (remedy && is_refusal(error))
		g_string_append_printf(text, ". %s", remedy);
	order_fail(monitor, text->str);
}

void supervisor_main(const Settings *settings, int monitor, int proxy,
                     void (*worker)(struct jail *, const Settings *))
{
	const Plan *plan = settings->plan;
	enum when now = (plan->namespaces ? NAMESPACES : LANDLOCK) &
	                (geteuid() == 0 ? NAMESPACES_AS_ROOT | LANDLOCK_AS_ROOT
	                                : NAMESPACES_AS_USER | LANDLOCK_AS_USER);
	struct build build = {
		.jail = { plan, monitor, .supervisor = -1, plan->tmp, plan->home, .cgroup = -1,
		          .remembered = g_ptr_array_new(), .left_out = json_array() },
		.plan = plan,
		.proxy = proxy,
		.knocks = -1,
		.uid = geteuid() == 0 ? plan->owner : geteuid(),
		.gid = geteuid() == 0 ? plan->group : getegid(),
		.mounts = g_array_new(false, false, sizeof(struct mount)),
		.mount_events = -1,
		.masks = g_ptr_array_new(),
	};
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(phases); i++)
		if (phases[i].when & now && !phases[i].apply(&build, &error)) {
			tell_monitor(monitor, phases[i].name, error, phases[i].remedy);
			remove_scratch(&build);
			reap_holder(&build);
			_exit(EXIT_FAILED);
		}
	worker(&build.jail, settings);
	_exit(EXIT_DONE);
}
