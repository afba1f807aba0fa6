/* Who the jail is, and the namespaces that it lives in. */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"

static bool write_maps(const char *process, uid_t uid, gid_t gid, const struct build *build,
                       GError **error)
{
	g_autofree char *users = g_strdup_printf("%u %u 1", uid, build->uid);
	g_autofree char *groups = g_strdup_printf("%u %u 1", gid, build->gid);

	return write_setting(process, "setgroups", "deny", error) &&
	       write_setting(process, "uid_map", users, error) &&
	       write_setting(process, "gid_map", groups, error);
}

static int wait_to_be_killed(void *unused G_GNUC_UNUSED)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pause();
}

/* A mapping exists only as a user namespace, and that only with a process in it. That shares our
 * memory, which saves a copy, so it must do nothing but wait. */
static bool open_mapping(struct build *build, int *mapping, GError **error)
{
	static _Alignas(16) char stack[64 << 10];
	pid_t holder = clone(wait_to_be_killed, stack + sizeof stack,
	                     CLONE_NEWUSER | CLONE_VM | SIGCHLD, NULL);

	if (holder < 0)
		return failure_errno(error, "clone");

	g_autofree char *process = g_strdup_printf("/proc/%d", holder);
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", holder);
	bool opened = write_maps(process, 0, build->plan->group, build, error) &&
	              ((*mapping = open(path, O_RDONLY | O_CLOEXEC)) >= 0 ||
	               failure_errno(error, "%s", path));

	kill(holder, SIGKILL);
	build->holder = holder;
	return opened;
}

void reap_holder(const struct build *build)
{
	if (build->holder)
		waitpid(build->holder, NULL, 0);
}

/* Even without capabilities, uid 0 reads root's files and writes to /proc/sys. So the jail gets an
 * unused id, to which root's files in the workspace seem to belong. */
bool map_roots_files(struct build *build, GError **error)
{
	auto_fd int mapping = -1;

	if (build->uid != 0)
		return true;
	build->uid = build->gid = build->plan->spare_id;
	if (!open_mapping(build, &mapping, error))
		return false;
	for (size_t i = 0; i < build->mounts->len; i++) {
		const struct mount *mount = &g_array_index(build->mounts, struct mount, i);
		struct mount_attr mapped = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = mapping };
		bool is_own =
			mount->tree >= 0 && (mount->flags & EXPOSE_OWN ||
		                             path_is_within(mount->source, build->plan->workspace));

		/* A cache that cannot be lent is found out later, and done without. */
		if (is_own &&
		    mount_setattr(mount->tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &mapped,
		                  sizeof mapped) < 0 &&
		    mount->kind != MOUNT_CACHE)
			return failure_errno(error, "%s", mount->source);
	}
	return true;
}

bool become_owner(struct build *build, GError **error)
{
	if (build->uid == 0) /* only under Landlock alone, and the launcher has said so */
		return true;
	/* Changing ids makes the process non-dumpable, and then it could not write its own maps. */
	return (setgroups(0, NULL) == 0 && setresgid(build->gid, build->gid, build->gid) == 0 &&
	        setresuid(build->uid, build->uid, build->uid) == 0 &&
	        prctl(PR_SET_DUMPABLE, 1) == 0) ||
	       failure_errno(error, "becoming user %u", build->uid);
}

bool enter_namespaces(struct build *build, GError **error)
{
	static const char hostname[] = "jail";

	if (unshare(CLONE_NEWUSER) < 0)
		return failure_errno(error, "unshare");
	if (!write_maps("/proc/self", build->uid, build->gid, build, error))
		return false;
	if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return failure_errno(error, "unshare");
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return failure_errno(error, "mount");
	(void)!sethostname(hostname, strlen(hostname)); /* some containers forbid it */
	return true;
}
