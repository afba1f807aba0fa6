/* The jail's file system: an empty root, with what the plan exposes mounted into it. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/host/supervisor/mounts.h"
#include "toolworker/shared/home.h"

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

static void add_mount(struct build *build, int kind, const char *source, const char *target,
                      enum exposure_flags flags)
{
	g_array_append_val(build->mounts, ((struct mount){ kind, source, target, flags, -1, -1 }));
}

static void add_exposures(struct build *build, int kind, const GPtrArray *exposures)
{
	for (size_t i = 0; i < exposures->len; i++) {
		const struct exposure *exposure = exposures->pdata[i];

		add_mount(build, kind, exposure->source, exposure->target, exposure->flags);
	}
}

/* On the host if it is to last, and otherwise in memory. */
static void add_store(struct build *build, const char *folder, const char *target)
{
	add_mount(build, folder ? MOUNT_BIND : MOUNT_SCRATCH, folder ? path_resolve(folder) : NULL,
	          target, EXPOSE_OWN | EXPOSE_WRITABLE);
}

static int outer_first(const void *a, const void *b)
{
	return strcmp(((const struct mount *)a)->target, ((const struct mount *)b)->target);
}

/* As outside, /bin and its like are links into /usr, unless other mounts need them as folders. */
static bool may_be_link(const GArray *mounts, const struct mount *mount)
{
	if (mount->kind != MOUNT_BIND || mount->flags || strchr(mount->target + 1, '/') ||
	    !g_str_has_prefix(mount->source, "/usr/") || text_equal(mount->target, HOST_ETC) ||
	    text_equal(mount->target, "/usr"))
		return false;
	for (size_t i = 0; i < mounts->len; i++) {
		const struct mount *other = &g_array_index(mounts, struct mount, i);

		if (other != mount && path_is_within(other->target, mount->target))
			return false;
	}
	return true;
}

/* Of two at one place, the later is on top. */
bool list_mounts(struct build *build, GError **error G_GNUC_UNUSED)
{
	const Plan *plan = build->plan;
	char *barrier = plan_barrier(plan), *git = g_build_filename(plan->home, GIT_FOLDER, NULL);

	add_store(build, NULL, "/tmp");
	add_store(build, NULL, "/var/tmp");
	add_store(build, NULL, "/dev/shm");
	add_store(build, build->lasting_home, plan->home);
	/* Jails of other workspaces have other stand-ins for git to ignore. */
	if (plan->named_homes && !plan_exposure_of(plan, git))
		add_store(build, NULL, git);
	if (plan->caches->len > 0)
		add_store(build, build->layers, LAYERS);
	if (barrier && !plan_exposure_of(plan, barrier))
		add_mount(build, MOUNT_BARRIER, NULL, barrier, 0);
	add_mount(build, MOUNT_BIND, path_resolve("/etc"), HOST_ETC, 0);
	add_exposures(build, MOUNT_BIND, plan->exposures);
	add_exposures(build, MOUNT_CACHE, plan->caches);
	g_array_sort(build->mounts, outer_first);
	for (size_t i = 0; i < build->mounts->len; i++) {
		struct mount *mount = &g_array_index(build->mounts, struct mount, i);

		if (may_be_link(build->mounts, mount))
			mount->kind = MOUNT_LINK;
	}
	return true;
}

bool copy_mounts(struct build *build, GError **error)
{
	for (size_t i = 0; i < build->mounts->len; i++) {
		struct mount *mount = &g_array_index(build->mounts, struct mount, i);

		if (!mount->source || mount->kind == MOUNT_LINK)
			continue;

		auto_fd int place = open_place(AT_FDCWD, mount->source);
		unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
		                      (mount->flags & EXPOSE_WRITABLE ? 0 : MOUNT_ATTR_RDONLY);

		/* A toolchain or a cache may have gone since the plan was made, as it has outside.
		 */
		if (place < 0 && errno == ENOENT &&
		    !(mount->flags & (EXPOSE_FILES | EXPOSE_WRITABLE)))
			continue;
		if (place < 0 || (mount->tree = copy_tree(place, attributes)) < 0)
			return failure_errno(error, "%s", mount->source);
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

/* What an earlier jail left in the lasting home gives way, and is kept if it holds anything. */
static void clear_place(int folder, const char *name, bool for_folder)
{
	g_autofree char *aside = g_strdup_printf("%.200s.moved-%08x", name, g_random_int());
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (for_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
		return;
	if ((S_ISREG(status.st_mode) && status.st_size > 0) ||
	    unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) < 0)
		renameat(folder, name, folder, aside);
}

/* Opens the place, making what is missing. In the home, where a tool may have laid links, it
 * follows only those of read-only mounts. */
static int make_place(const Plan *plan, const char *path, bool is_folder)
{
	g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
	g_autoptr(GString) so_far = g_string_new(NULL);
	int at = open("/", O_PATH | O_CLOEXEC);

	for (char **name = names; *name && at >= 0; name++) {
		auto_fd int folder = at;
		bool wants_folder = is_folder || name[1];
		struct statvfs mounted;
		bool is_suspect = path_is_within(so_far->str, plan->home) &&
		                  fstatvfs(folder, &mounted) == 0 && !(mounted.f_flag & ST_RDONLY);

		if (is_suspect && !plan_lets_tools_write(plan, so_far->str))
			clear_place(folder, *name, wants_folder);
		(void)!(wants_folder ? mkdirat(folder, *name, 0755)
		                     : mknodat(folder, *name, S_IFREG | 0644, 0));
		at = is_suspect ? open_place(folder, *name)
		                : openat(folder, *name, O_PATH | O_CLOEXEC);
		g_string_append_printf(so_far, "/%s", *name);
	}
	return at;
}

static bool attach_at(const Plan *plan, int tree, const char *path, GError **error)
{
	struct stat status;
	auto_fd int place = tree >= 0 && fstat(tree, &status) == 0
	                            ? make_place(plan, path, S_ISDIR(status.st_mode))
	                            : -1;

	return (place >= 0 && attach_tree(tree, place)) || failure_errno(error, "%s", path);
}

static bool furnish_dev(const Plan *plan, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
		g_autofree char *hosts = g_strconcat(HOST "/dev/", devices[i], NULL);
		auto_fd int place = open_place(AT_FDCWD, hosts);
		auto_fd int tree = place < 0 ? -1 : copy_tree(place, MOUNT_ATTR_RDONLY);

		if (!attach_at(plan, tree, hosts + strlen(HOST), error))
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

/* A link stays the link that it is, since programs read the time zone's name from one. */
static void link_etc(const Plan *plan)
{
	auto_fd int hosts = open(HOST "/etc", O_PATH | O_CLOEXEC);
	auto_fd int own = open("/etc", O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < plan->public_etc->len; i++) {
		const char *part = plan->public_etc->pdata[i];
		g_autofree char *name = g_strndup(part, strcspn(part, "/"));
		g_autofree char *target =
			link_target(hosts, name) ?: g_strconcat(HOST_ETC "/", name, NULL);

		(void)!symlinkat(target, own, name);
	}
}

static bool furnish_etc(const struct build *build, GError **error)
{
	const char *user = build->plan->user;
	g_autofree char *users =
		g_strdup_printf("%s:x:%u:%u::%s:%s\n"
	                        "root:x:0:0::/root:/bin/bash\n"
	                        "nobody:x:65534:65534::/:/bin/false\n",
	                        user, build->uid, build->gid, build->jail.home, build->plan->shell);
	g_autofree char *groups =
		g_strdup_printf("%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", user, build->gid);
	g_autofree char *hosts =
		g_strdup_printf("127.0.0.1 localhost %s\n::1 ip6-localhost\n", g_get_host_name());

	return (mkdir("/etc", 0755) == 0 || failure_errno(error, "/etc")) &&
	       write_text("/etc/passwd", users, error) && write_text("/etc/group", groups, error) &&
	       write_text("/etc/hosts", hosts, error) &&
	       write_text("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n",
	                  error) &&
	       write_text("/etc/resolv.conf", "nameserver " JAIL_RESOLVER "\n", error);
}

static bool write_etc_files(const Plan *plan, GError **error)
{
	const char *path;
	json_t *text;

	json_object_foreach (plan->etc_files, path, text) {
		close(make_place(plan, path, false));
		if (!g_file_set_contents_full(path, json_string_value(text),
		                              (ssize_t)json_string_length(text),
		                              G_FILE_SET_CONTENTS_NONE, 0644, error))
			return false;
	}
	return true;
}

static int new_tmpfs(const char *mode, int64_t size)
{
	g_autofree char *bytes = g_strdup_printf("%" PRId64, size),
			*inodes = g_strdup_printf("%" PRId64, size / BYTES_PER_INODE);

	return new_tree("tmpfs", WORDS("mode", mode, "size", bytes, "nr_inodes", inodes));
}

/* `volatile`, or each jail would end by syncing the whole disk. */
static int new_overlay(const struct build *build, const struct mount *cache)
{
	g_autofree char *key = workspace_key(cache->target);
	g_autofree char *lower = g_strconcat(PRIVATE "/lower/", key, NULL);
	g_autofree char *upper = g_strconcat(LAYERS "/", key, NULL);
	g_autofree char *work = g_strconcat(upper, ".work", NULL);
	struct stat status;

	set_marks_aside(cache->target, work);
	if (!attach_at(build->plan, cache->tree, lower, NULL) || stat(lower, &status) < 0 ||
	    g_mkdir_with_parents(upper, 0755) < 0 || g_mkdir_with_parents(work, 0700) < 0)
		return -1;
	errno = EACCES;
	if (status.st_uid != build->uid) /* another's folders could not be copied up */
		return -1;
	drop_outdated(upper, lower);
	return new_tree("overlay", WORDS("lowerdir", lower, "upperdir", upper, "workdir", work,
	                                 "userxattr", "", "volatile", ""));
}

/* Read-only, a cache would stop new downloads, so then it serves only a jail that has none. */
static int open_cache(struct build *build, struct mount *cache)
{
	if ((cache->overlay = new_overlay(build, cache)) >= 0)
		return dup(cache->overlay);
	json_array_append_new(
		build->jail.left_out,
		json_sprintf("The cache %s is %s, since no overlay can be put on it: %s",
	                     cache->target, *build->plan->network.listed ? "left out" : "read-only",
	                     strerrordesc_np(errno)));
	return *build->plan->network.listed ? -1 : copy_tree(cache->tree, MOUNT_ATTR_RDONLY);
}

/* Leaves a view beneath the one that commands use. masks.c says why. */
static bool double_view(const char *path, int *underside, GError **error)
{
	auto_fd int top =
		(*underside = open_place(AT_FDCWD, path)) < 0 ? -1 : copy_tree(*underside, 0);

	return (top >= 0 && attach_tree(top, *underside)) || failure_errno(error, "%s", path);
}

static bool attach(struct build *build, struct mount *mount, GError **error)
{
	const Plan *plan = build->plan;
	bool is_home = mount->target == plan->home;

	if (mount->kind == MOUNT_LINK)
		return symlink(mount->source + 1, mount->target) == 0 ||
		       failure_errno(error, "%s", mount->target);
	if (mount->source && mount->tree < 0)
		return true;

	auto_fd int tree = mount->kind == MOUNT_BIND ? dup(mount->tree)
	                   : mount->kind == MOUNT_CACHE
	                           ? open_cache(build, mount)
	                           : new_tmpfs(mount->kind == MOUNT_BARRIER ? "755" : "1777",
	                                       plan->scratch_size);

	if (mount->kind == MOUNT_CACHE && tree < 0)
		return true;
	return attach_at(plan, tree, mount->target, error) &&
	       (!is_home ||
	        ((chmod(plan->home, 0700) == 0 || failure_errno(error, "%s", plan->home)) &&
	         double_view(plan->home, &build->undersides[1], error)));
}

/* So that paths in the form that the user gave work too. */
static void link_alias(const Plan *plan)
{
	g_autofree char *parent = g_path_get_dirname(plan->alias),
			*name = g_path_get_basename(plan->alias);
	auto_fd int folder = plan_exposure_of(plan, plan->alias) ? -1
	                     : text_equal(parent, "/")           ? open("/", O_PATH | O_CLOEXEC)
	                                                         : make_place(plan, parent, true);

	(void)!symlinkat(plan->workspace, folder, name);
}

static bool make_read_only(const char *path)
{
	return mount_setattr(AT_FDCWD, path, 0,
	                     &(struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY },
	                     sizeof(struct mount_attr)) == 0;
}

bool furnish_root(struct build *build, GError **error)
{
	const Plan *plan = build->plan;
	g_autofree char *barrier = plan_barrier(plan);

	if (mkdir(PRIVATE, 0) < 0)
		return failure_errno(error, PRIVATE);
	if (!furnish_etc(build, error) || !furnish_dev(plan, error) ||
	    !write_etc_files(plan, error))
		return false;
	link_etc(plan);
	close(make_place(plan, UNSEEN_WORKTREE, false));
	for (size_t i = 0; i < build->mounts->len; i++) {
		struct mount *mount = &g_array_index(build->mounts, struct mount, i);

		if (!attach(build, mount, error))
			return false;
		release_fd(&mount->tree);
	}
	link_alias(plan);
	if (barrier && !plan_exposure_of(plan, barrier) && !make_read_only(barrier))
		return failure_errno(error, "%s", barrier);
	return double_view(plan->workspace, &build->undersides[0], error) &&
	       mount_new("tmpfs", PRIVATE "/masks", MS_NODEV, "size=16m", error);
}

/* hidepid hides the worker and its helpers, which are not dumpable, from `ps` and `pkill`. */
bool mount_proc(struct build *build G_GNUC_UNUSED, GError **error)
{
	return mount_new("proc", "/proc", MS_NODEV | MS_NOEXEC, "hidepid=ptraceable", error);
}

bool seal_root(struct build *build G_GNUC_UNUSED, GError **error)
{
	return (umount2(HOST, MNT_DETACH) == 0 && rmdir(HOST) == 0 && make_read_only("/")) ||
	       failure_errno(error, "/");
}
