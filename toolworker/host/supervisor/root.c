/* The jail's file system: an empty root, with what the plan exposes mounted into it. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/host/supervisor/mounts.h"

/* The host's root, until seal_root(). */
#define HOST "/.host"

enum {
	BYTES_PER_INODE = 4096
};

static const char *const devices[] = { "null", "zero", "full", "random", "urandom", "tty" };

static const char *const links[][2] = {
	{ "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
	{ "/dev/ptmx", "pts/ptmx" },          { "/etc/mtab", "/proc/self/mounts" },
};

bool copy_mounts(struct build *build, GError **error)
{
	for (size_t i = 0; i < build->plan->exposures->len; i++) {
		struct exposure *exposure = build->plan->exposures->pdata[i];
		auto_fd int place = open_place(AT_FDCWD, exposure->source);
		unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
		                      (exposure->writable ? 0 : MOUNT_ATTR_RDONLY);

		if (place < 0 || (exposure->tree = copy_tree(place, attributes)) < 0)
			return failure_errno(error, "%s", exposure->source);
	}
	return true;
}

static bool mount_new(const char *type, const char *path, unsigned long flags, const char *options,
                      GError **error)
{
	return (g_mkdir_with_parents(path, 0755) == 0 &&
	        mount(type, path, type, MS_NOSUID | flags, options) == 0) ||
	       failure_errno(error, "%s", path);
}

/* Before furnishing, so that every link met on the way resolves inside the jail. */
bool change_root(struct build *build, GError **error)
{
	build->mount_events = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	if (!mount_new("tmpfs", "/tmp", MS_NODEV, "mode=755", error))
		return false;
	return (mkdir("/tmp" HOST, 0) == 0 && syscall(SYS_pivot_root, "/tmp", "/tmp" HOST) == 0 &&
	        chdir("/") == 0) ||
	       failure_errno(error, "pivot_root");
}

/* Leaves what is there already, which may be a link that the caller must then refuse. */
static void make_mount_point(const char *path, bool is_folder)
{
	g_autofree char *parent = g_path_get_dirname(path);

	if (g_mkdir_with_parents(is_folder ? path : parent, 0755) == 0 && !is_folder)
		mknod(path, S_IFREG | 0644, 0);
}

static bool attach_at(int tree, const char *path, GError **error)
{
	struct stat status;

	if (tree < 0 || fstat(tree, &status) < 0)
		return failure_errno(error, "%s", path);
	make_mount_point(path, S_ISDIR(status.st_mode));

	auto_fd int place = open(path, O_PATH | O_CLOEXEC);

	return (place >= 0 && attach_tree(tree, place)) || failure_errno(error, "%s", path);
}

static bool furnish_dev(GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
		g_autofree char *hosts = g_strconcat(HOST "/dev/", devices[i], NULL);
		auto_fd int place = open_place(AT_FDCWD, hosts);
		auto_fd int tree = place < 0 ? -1 : copy_tree(place, MOUNT_ATTR_RDONLY);

		if (!attach_at(tree, hosts + strlen(HOST), error))
			return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
		if (symlink(links[i][1], links[i][0]) < 0)
			return failure_errno(error, "%s", links[i][0]);
	return mount_new("devpts", "/dev/pts", MS_NOEXEC, "ptmxmode=666,mode=600,max=256", error);
}

static bool write_text(const char *path, const char *text, GError **error)
{
	return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, error);
}

static bool furnish_etc(const struct build *build, GError **error)
{
	const char *user = build->plan->user;
	g_autofree char *users = g_strdup_printf("%s:x:%u:%u::%s:/bin/bash\n"
	                                         "root:x:0:0::/root:/bin/bash\n"
	                                         "nobody:x:65534:65534::/:/bin/false\n",
	                                         user, build->uid, build->gid, build->home);
	g_autofree char *groups =
		g_strdup_printf("%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", user, build->gid);

	return (mkdir("/etc", 0755) == 0 || failure_errno(error, "/etc")) &&
	       write_text("/etc/passwd", users, error) && write_text("/etc/group", groups, error) &&
	       write_text("/etc/hosts", "127.0.0.1 localhost jail\n::1 ip6-localhost\n", error) &&
	       write_text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n",
	                  error);
}

static bool furnish_scratch(const struct build *build, GError **error)
{
	int64_t size = build->plan->scratch_size;
	g_autofree char *options = g_strdup_printf("mode=1777,size=%" PRId64 ",nr_inodes=%" PRId64,
	                                           size, size / BYTES_PER_INODE);

	const char *paths[] = { "/tmp", "/var/tmp", "/dev/shm", build->home };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		if (!mount_new("tmpfs", paths[i], MS_NODEV, options, error))
			return false;
	return chmod(build->home, 0700) == 0 || failure_errno(error, "%s", build->home);
}

static int outer_first(const void *a, const void *b)
{
	return strcmp((*(struct exposure *const *)a)->target,
	              (*(struct exposure *const *)b)->target);
}

/* So that paths in the form that the user gave work too. */
static void link_alias(const Plan *plan)
{
	g_autofree char *parent = g_path_get_dirname(plan->alias);

	if (!plan_exposure_of(plan, plan->alias) && g_mkdir_with_parents(parent, 0755) == 0)
		(void)!symlink(plan->workspace, plan->alias);
}

bool furnish_root(struct build *build, GError **error)
{
	GPtrArray *exposures = build->plan->exposures;

	if (!furnish_etc(build, error) || !furnish_dev(error) || !furnish_scratch(build, error))
		return false;
	g_ptr_array_sort(exposures, outer_first);
	for (size_t i = 0; i < exposures->len; i++) {
		struct exposure *exposure = exposures->pdata[i];
		auto_fd int tree = g_steal_fd(&exposure->tree);

		if (!attach_at(tree, exposure->target, error))
			return false;
	}
	link_alias(build->plan);
	return true;
}

/* hidepid hides the worker and its helpers, which are not dumpable, from `ps` and `pkill`. */
bool mount_proc(struct build *build G_GNUC_UNUSED, GError **error)
{
	return mount_new("proc", "/proc", MS_NODEV | MS_NOEXEC, "hidepid=ptraceable", error);
}

bool seal_root(struct build *build G_GNUC_UNUSED, GError **error)
{
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };

	return (umount2(HOST, MNT_DETACH) == 0 && rmdir(HOST) == 0 &&
	        mount_setattr(AT_FDCWD, "/", 0, &read_only, sizeof read_only) == 0) ||
	       failure_errno(error, "/");
}
