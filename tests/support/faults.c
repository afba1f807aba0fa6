#include "tests/support/faults.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sqlite3.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/files.h"
#include "tests/support/processes.h"

static bool mounts_are_ours;
static char *disk;

int chance_below(int limit)
{
	static GRand *dice;

	dice = dice ?: g_rand_new_with_seed(g_ascii_strtoull(g_getenv("SEED") ?: "1", NULL, 10));
	return g_rand_int_range(dice, 0, limit);
}

static bool tell_kernel(const char *path, const char *text)
{
	auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);

	return write_all(fd, text, strlen(text));
}

bool own_the_mounts(void)
{
	g_autofree char *users = g_strdup_printf("%u %u 1", getuid(), getuid());
	g_autofree char *groups = g_strdup_printf("%u %u 1", getgid(), getgid());

	if (!namespaces_work())
		return false;
	mounts_are_ours =
		(unshare(CLONE_NEWNS) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
	                                       tell_kernel("/proc/self/setgroups", "deny") &&
	                                       tell_kernel("/proc/self/uid_map", users) &&
	                                       tell_kernel("/proc/self/gid_map", groups))) &&
		mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
	return mounts_are_ours;
}

void disk_mount(const char *path)
{
	if (!mounts_are_ours)
		skip_because("this machine lets the tests mount nothing");
	assert_return_code(g_mkdir_with_parents(path, 0700), errno);
	assert_return_code(mount("tmpfs", path, "tmpfs", 0, "size=8m,mode=700"), errno);
	disk = g_strdup(path);
}

int disk_fill(const char *path, size_t spare)
{
	static const char page[4096];
	off_t size = 0;

	assert_string_equal(path, disk); /* never a real one */

	int fd = open(path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	while (write_all(fd, page, sizeof page))
		size += sizeof page;
	assert_int_equal(errno, ENOSPC);
	assert_return_code(ftruncate(fd, MAX(size - (off_t)spare, 0)), errno);
	return fd;
}

void disk_unmount(void)
{
	if (disk)
		umount2(disk, MNT_DETACH);
	g_clear_pointer(&disk, g_free);
}

/* Only root may list a confined process's. Since Linux 6.2 the folder's size is their number. */
int descriptors_of(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	struct stat status = { 0 };
	int count = 0;

	while (folder && g_dir_read_name(folder))
		count++;
	return folder || stat(path, &status) < 0 ? count : (int)status.st_size;
}

/* As the process's own user, since root in a container may lack the capability. */
void limit_descriptors(pid_t pid, rlim_t most)
{
	uid_t uid = g_ascii_strtoull(until_teardown(status_of(pid, "Uid")), NULL, 10);
	gid_t gid = g_ascii_strtoull(until_teardown(status_of(pid, "Gid")), NULL, 10);
	pid_t child = fork();
	struct rlimit old;
	int status;

	if (child == 0)
		_exit(setgid(gid) < 0 || setuid(uid) < 0 ||
		      prlimit(pid, RLIMIT_NOFILE, NULL, &old) < 0 ||
		      prlimit(pid, RLIMIT_NOFILE,
		              &(struct rlimit){ MIN(most, old.rlim_max), old.rlim_max }, NULL) < 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(status == 0 || !is_alive(pid));
}

static int keep_verdict(void *verdict, int count, char **values, char **names)
{
	g_string_append(verdict, values[0]);
	return 0;
}

void assert_stores_are_whole(Scratch *scratch, const char *pattern)
{
	glob_t found;

	assert_int_equal(glob(format("%s/%s", scratch->state, pattern), 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		g_autoptr(GString) verdict = g_string_new(NULL);
		sqlite3 *db;

		assert_int_equal(sqlite3_open(found.gl_pathv[i], &db), SQLITE_OK);
		sqlite3_exec(db, "PRAGMA integrity_check", keep_verdict, verdict, NULL);
		sqlite3_close(db);
		assert_string_equal(verdict->str, "ok");
	}
	globfree(&found);
}
