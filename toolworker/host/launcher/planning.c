#include "toolworker/host/launcher/planning.h"

#include <pwd.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/hosts.h"
#include "toolworker/host/launcher/environment.h"
#include "toolworker/host/launcher/toolchains.h"
#include "toolworker/shared/cgroup.h"
#include "toolworker/shared/git.h"

static bool expose_workspace(Plan *plan, GError **error)
{
	struct stat status;

	if (!plan_expose(plan, "the workspace", plan->workspace, !plan->read_only, error))
		return false;
	if (stat(plan->workspace, &status) < 0 || !S_ISDIR(status.st_mode))
		return failure(error, "the workspace %s is not a folder", plan->workspace);

	bool as_owner = geteuid() == 0;
	struct passwd *user = getpwuid(as_owner ? status.st_uid : geteuid());

	plan->owner = status.st_uid;
	plan->group = status.st_gid;
	if (plan->owner != 0 && plan->group == 0) /* root's group reads too much */
		plan->group = user ? user->pw_gid : plan->owner;
	plan->user = g_strdup(user && user->pw_uid != 0 ? user->pw_name : "agent");
	return true;
}

static bool expose_repository(Plan *plan, GError **error)
{
	plan->repository = git_outside_repository(plan->workspace);
	return !plan->repository ||
	       plan_expose(plan, "the repository", plan->repository, !plan->read_only, error);
}

static bool expose_each(Plan *plan, const char *key, const char *const *paths, bool writable,
                        GError **error)
{
	for (const char *const *path = paths; *path; path++)
		if (!plan_expose(plan, key, *path, writable, error))
			return false;
	return true;
}

static bool expose_tasks(Plan *plan, const Config *config, GError **error)
{
	g_autofree char *key = workspace_key(plan->workspace);
	g_autofree char *usual = g_build_filename(config->state_dir, "tasks", key, NULL);
	const char *folder = config->tools.tasks_dir ?: usual;
	bool is_new = access(folder, F_OK) < 0;

	plan->tasks_dir = g_strdup(folder);
	if (!make_private_folder(folder, error) ||
	    !plan_expose(plan, "tools.tasks_dir", folder, true, error))
		return false;
	if (geteuid() == 0 && (is_new || folder == usual) &&
	    lchown(folder, plan->owner, plan->group) < 0)
		return failure_errno(error, "cannot give %s to the workspace's owner", folder);
	return true;
}

/* Scripts' headers are configuration, which is never read from where a tool can write. */
static bool expose_scripts(Plan *plan, const char *folder, GError **error)
{
	g_autofree char *source = path_resolve(folder);
	const struct exposure *around = plan_exposure_of(plan, source);

	if (path_is_within(source, plan->workspace) || (around && around->writable))
		return failure(error, "cannot use %s as tools.dir: tools can write there", folder);
	return plan_expose(plan, "tools.dir", folder, false, error);
}

/* Not an error if it cannot be: the folder is optional, and may be the workspace's own. */
static void expose_skills(Plan *plan, const char *parent)
{
	g_autofree char *folder = g_build_filename(parent, "skills", NULL);
	g_autofree char *source = path_resolve(folder);

	if (access(folder, R_OK | X_OK) == 0 && !path_is_within(source, plan->workspace) &&
	    plan_expose(plan, "skills", folder, false, NULL))
		g_ptr_array_add(plan->skill_folders, g_steal_pointer(&folder));
}

static void add_private(Plan *plan, const char *const *paths)
{
	for (; *paths; paths++)
		g_ptr_array_add(plan->private_paths, path_resolve(*paths));
}

static void list_private_paths(Plan *plan, const Config *config, const char *const *more)
{
	add_private(plan, more);
	add_private(plan, config->folders);
	add_private(plan, WORDS(config->policy.file));
	add_private(plan, WORDS(config->model.key_file));
	add_private(plan, WORDS(config->state_dir, "/run/agentd"));
	/* Not all of the state folder: the tasks lie there too. */
	for (const char *const *store = WORDS("audit", "undo", "conversations"); *store; store++) {
		g_autofree char *path = g_build_filename(config->state_dir, *store, NULL);

		add_private(plan, WORDS(path));
	}
}

static bool check_isolation(const Plan *plan, const Config *config, GError **error)
{
	if (!plan->namespaces && (*config->network.allow || *config->jail.hide))
		return failure(
			error,
			"%s needs jail.isolation=namespaces: Landlock alone cannot enforce it",
			*config->network.allow ? "network.allow" : "jail.hide");
	if (plan->max_processes < 8 || plan->max_open_files < 32 || plan->scratch_size < 1 << 20)
		return failure(error,
		               "the least that a jail can work with is jail.max_processes=8, "
		               "jail.max_open_files=32 and jail.scratch_size=1M");
	return hosts_check(plan->hosts, error);
}

static bool plan_memory(Plan *plan, GError **error)
{
	if (plan->max_memory == 0)
		return true;
	if (plan->max_memory < 16 << 20)
		return failure(error, "jail.max_memory must be 0, for no limit, or at least 16M");
	/* Scratch files are memory too, and a full folder must leave room to run rm. */
	plan->scratch_size = MIN(plan->scratch_size, plan->max_memory / 2);
	return (plan->cgroup = cgroup_claim(error)) != NULL;
}

/* A service's user may have no home, and a jail needs one that it can cover. */
static char *choose_home(void)
{
	g_autofree char *home = g_canonicalize_filename(g_get_home_dir(), "/");
	bool usable = !text_equal(home, "/") && !path_is_within(home, "/usr") &&
	              !path_is_within(home, "/dev") && g_file_test(home, G_FILE_TEST_IS_DIR);

	return g_strdup(usable ? home : "/home/agent");
}

static void free_exposure(void *data)
{
	struct exposure *exposure = data;

	g_free(exposure->source);
	g_free(exposure->target);
	g_free(exposure);
}

Plan *plan_new(const Config *config, const char *workspace, const char *const *private_paths,
               GError **error)
{
	const char *scripts = config->tools.dir;
	g_autoptr(Plan) plan = g_new(Plan, 1);

	*plan = (Plan){
		.namespaces = text_equal(config->jail.isolation, "namespaces"),
		.read_only = config->jail.read_only,
		.proxied = *config->network.allow != NULL,
		.hosts = config->network.allow,
		.workspace = path_resolve(workspace),
		.alias = g_canonicalize_filename(workspace, NULL),
		.home = choose_home(),
		.exposures = g_ptr_array_new_with_free_func(free_exposure),
		.skill_folders = g_ptr_array_new_with_free_func(g_free),
		.private_paths = g_ptr_array_new_with_free_func(g_free),
		.credentials = g_ptr_array_new_with_free_func(g_free),
		.search_path = g_ptr_array_new_null_terminated(16, g_free, true),
		.max_processes = config->jail.max_processes,
		.max_open_files = config->jail.max_open_files,
		.scratch_size = config->jail.scratch_size,
		.max_memory = config->jail.max_memory,
	};
	list_private_paths(plan, config, private_paths);
	/* What is writable comes first, so that the rest can be checked against it. */
	if (!secrets_init(&plan->secrets, plan->workspace, plan->home, config->jail.hide,
	                  config->jail.show, error) ||
	    !check_isolation(plan, config, error) || !plan_memory(plan, error) ||
	    !expose_workspace(plan, error) || !expose_repository(plan, error) ||
	    !expose_each(plan, "jail.write", config->jail.write, true, error) ||
	    !expose_tasks(plan, config, error) ||
	    !expose_each(plan, "jail.read", config->jail.read, false, error) ||
	    (scripts && !expose_scripts(plan, scripts, error)) || !expose_system(plan, error))
		return NULL;
	expose_toolchains(plan);
	for (const char *const *folder = config->folders; *folder; folder++)
		expose_skills(plan, *folder);
	plan->git_identity = git_identity(plan);
	plan->environment = environment_for_jail(plan, config->jail.env, error);
	return plan->environment ? g_steal_pointer(&plan) : NULL;
}

void plan_free(Plan *plan)
{
	g_free(plan->workspace);
	g_free(plan->alias);
	g_free(plan->repository);
	g_free(plan->user);
	g_free(plan->home);
	g_free(plan->tasks_dir);
	g_ptr_array_unref(plan->exposures);
	g_ptr_array_unref(plan->skill_folders);
	g_ptr_array_unref(plan->private_paths);
	g_ptr_array_unref(plan->credentials);
	g_ptr_array_unref(plan->search_path);
	secrets_clear(&plan->secrets);
	g_strfreev(plan->environment);
	g_free(plan->git_identity);
	g_free(plan);
}
