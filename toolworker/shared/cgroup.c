#include "toolworker/shared/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"

#define ROOT "/sys/fs/cgroup"
/* A cgroup that shares out memory can hold no process itself. */
#define LEAF "outside-jails"

static char *claimed;

static char **read_words(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;

	return g_strsplit_set(g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : "",
	                      " \n", -1);
}

static char *own_cgroup(void)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL) ||
	    !g_str_has_prefix(g_strchomp(text), "0::/"))
		return NULL;

	g_autofree char *path = g_strconcat(ROOT, text + strlen("0::"), NULL);

	/* systemd runs a unit's ExecReload=, which checks the configuration, in .control. */
	if (g_str_has_suffix(path, "/" LEAF) || g_str_has_suffix(path, "/.control"))
		return g_path_get_dirname(path);
	return g_steal_pointer(&path);
}

static bool claim(const char *folder, GError **error)
{
	g_auto(GStrv) controllers = read_words(folder, "cgroup.controllers");
	g_auto(GStrv) processes = read_words(folder, "cgroup.procs");
	g_autofree char *leaf = g_build_filename(folder, LEAF, NULL);

	if (!g_strv_contains((const char *const *)controllers, "memory"))
		return failure(error, "%s has no memory controller", folder);
	if (mkdir(leaf, 0755) < 0 && errno != EEXIST)
		return failure_errno(error, "%s", leaf);
	/* One that stays fails the next step. */
	for (char **process = processes; *process; process++)
		write_setting(leaf, "cgroup.procs", *process, NULL);
	return write_setting(folder, "cgroup.subtree_control", "+memory", error);
}

const char *cgroup_claim(GError **error)
{
	g_autofree char *folder = own_cgroup();

	if (claimed)
		return claimed;
	if (folder ? claim(folder, error)
	           : failure(error, "this machine does not use cgroup v2 alone"))
		return claimed = g_steal_pointer(&folder);
	failure_within(error,
	               "jail.max_memory needs a delegated cgroup, as from Delegate=memory in a "
	               "unit, or `systemd-run --user --scope -p Delegate=memory`");
	return NULL;
}

/* Each is named for its supervisor. */
void cgroup_sweep(void)
{
	g_autoptr(DIR) listing = claimed ? opendir(claimed) : NULL;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		g_autofree char *supervisor = g_strconcat(
			"/proc/", entry->d_name + strcspn(entry->d_name, "123456789"), NULL);

		if (g_str_has_prefix(entry->d_name, "jail-") && access(supervisor, F_OK) < 0)
			unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
	}
}

bool cgroup_make(const char *parent, int64_t max_memory, int *entrance, GError **error)
{
	g_autofree char *folder = g_strdup_printf("%s/jail-%d", parent, getpid());
	g_autofree char *processes = g_build_filename(folder, "cgroup.procs", NULL);
	g_autofree char *bytes = g_strdup_printf("%" PRId64, max_memory);

	if ((mkdir(folder, 0755) < 0 && errno != EEXIST) ||
	    (*entrance = open(processes, O_WRONLY | O_CLOEXEC)) < 0)
		return failure_errno(error, "%s", folder);
	/* It is absent where swap is not accounted. */
	write_setting(folder, "memory.swap.max", "0", NULL);
	return write_setting(folder, "memory.max", bytes, error);
}
