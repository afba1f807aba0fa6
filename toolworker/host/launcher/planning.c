#include "toolworker/host/launcher/planning.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/launcher/caches.h"
#include "toolworker/host/launcher/credentials.h"
#include "toolworker/host/launcher/environment.h"
#include "toolworker/host/launcher/exposing.h"
#include "toolworker/host/launcher/networking.h"
#include "toolworker/host/launcher/omissions.h"
#include "toolworker/host/launcher/preferences.h"
#include "toolworker/host/launcher/repository.h"
#include "toolworker/host/launcher/ssh.h"
#include "toolworker/host/launcher/system.h"
#include "toolworker/host/launcher/toolchains.h"
#include "toolworker/shared/cgroup.h"
#include "toolworker/shared/home.h"

/* Below nobody, above systemd's dynamic users, and inside a container's 16 bits. */
enum {
	HIGHEST_SPARE_ID = 65533
};

static bool expose_workspace(Plan *plan, GError **error)
{
	struct stat status;

	if (!plan_expose(plan, "the workspace", plan->workspace,
	                 EXPOSE_OWN | EXPOSE_FILES | (plan->read_only ? 0 : EXPOSE_WRITABLE),
	                 error))
		return false;
	if (stat(plan->workspace, &status) < 0 || !S_ISDIR(status.st_mode))
		return failure(error, "the workspace %s is not a folder", plan->workspace);

	bool as_owner = geteuid() == 0;
	struct passwd *user = getpwuid(as_owner ? status.st_uid : geteuid());

	plan->owner = status.st_uid;
	plan->group = status.st_gid;
	plan->is_setgid = status.st_mode & S_ISGID;
	if (plan->owner != 0 && plan->group == 0) /* root's group reads too much */
		plan->group = user ? user->pw_gid : plan->owner;
	plan->user = g_strdup(user && user->pw_uid != 0 ? user->pw_name : "agent");
	return true;
}

static bool expose_each(Plan *plan, const char *key, const char *const *paths,
                        enum exposure_flags flags, GError **error)
{
	for (const char *const *path = paths; *path; path++)
		if (!plan_expose(plan, key, *path, flags, error))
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
	    !plan_expose(plan, "tools.tasks_dir", folder, EXPOSE_OWN | EXPOSE_WRITABLE, error))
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

	if (plan_lets_tools_write(plan, source))
		return failure(error, "cannot use %s as tools.dir: tools can write there", folder);
	return plan_expose(plan, "tools.dir", folder, 0, error);
}

/* Not an error if it cannot be: the folder is optional, and may be the workspace's own. */
static void expose_skills(Plan *plan, const char *parent)
{
	g_autofree char *folder = g_build_filename(parent, "skills", NULL);
	g_autofree char *source = path_resolve(folder);

	if (access(folder, R_OK | X_OK) == 0 && !path_is_within(source, plan->workspace) &&
	    plan_expose(plan, "skills", folder, EXPOSE_FILES, NULL))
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
	for (const char *const *store = WORDS("audit", "undo", "conversations", "homes", "hosts");
	     *store; store++) {
		g_autofree char *path = g_build_filename(config->state_dir, *store, NULL);

		add_private(plan, WORDS(path));
	}
}

static bool check_isolation(const Plan *plan, const Config *config, GError **error)
{
	if (!plan->namespaces && *config->jail.hide)
		return failure(
			error,
			"jail.hide needs jail.isolation=namespaces: Landlock alone cannot enforce it");
	if (config->jail.home_name && !config_is_name(config->jail.home_name))
		return failure(error, "jail.home_name may hold only letters, digits, - and _");
	if (plan->max_processes < 8 || plan->max_open_files < 32 || plan->scratch_size < 1 << 20)
		return failure(error,
		               "the least that a jail can work with is jail.max_processes=8, "
		               "jail.max_open_files=32 and jail.scratch_size=1M");
	return true;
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

/* A service's user may have no home, and a jail needs one to mount its own on. */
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

static void free_mask(void *data)
{
	struct mask *mask = data;

	g_free(mask->path);
	g_free(mask->text);
	g_free(mask);
}

/* What is writable comes first, so that the rest can be checked against it. */
static bool expose_work(Plan *plan, const Config *config, GError **error)
{
	return expose_workspace(plan, error) &&
	       expose_each(plan, "jail.write", config->jail.write,
	                   EXPOSE_OWN | EXPOSE_FILES | EXPOSE_WRITABLE, error) &&
	       expose_tasks(plan, config, error) &&
	       expose_each(plan, "jail.read", config->jail.read, EXPOSE_FILES, error) &&
	       expose_repository(plan, error) &&
	       (!config->tools.dir || expose_scripts(plan, config->tools.dir, error));
}

static uid_t find_spare_id(void)
{
	uid_t id = HIGHEST_SPARE_ID;

	while (getpwuid(id) || getgrgid(id))
		id--;
	return id;
}

/* What the user's programs would find outside. */
static bool expose_surroundings(Plan *plan, GError **error)
{
	struct preferences preferences;

	plan->git = find_trusted_program(plan, "git");
	if (!preferences_begin(plan, &preferences, error))
		return false;

	bool exposed = expose_system(plan, error);

	if (exposed) {
		expose_toolchains(plan);
		expose_interpreters(plan);
	}
	if (exposed && plan->namespaces) {
		expose_worktrees(plan);
		plan_caches(plan);
	} else if (exposed) {
		tell_of_pnpm_store(plan);
	}
	/* Here, since the helpers take longer than all the above. */
	if (plan->namespaces && plan->owner == 0 && geteuid() == 0)
		plan->spare_id = find_spare_id();
	plan_await_survey(plan);
	return preferences_finish(plan, &preferences, exposed ? error : NULL) && exposed;
}

static void plan_scratch(Plan *plan, const Config *config)
{
	/* So that to empty $TMPDIR is never to empty the workspace. */
	plan->tmp = plan_has_work_in(plan, "/tmp") && !plan_has_work_in(plan, "/var/tmp")
	                    ? "/var/tmp"
	                    : "/tmp";
	plan->state = home_state_folder(config->state_dir, plan->workspace);
	if (config->jail.home_name)
		plan->named_homes = home_named_folder(config->state_dir, config->jail.home_name,
		                                      geteuid() ?: plan->owner);
	plan->keeps_home = text_equal(config->jail.home, "keep");
	if (plan->keeps_home && !plan->namespaces && geteuid() == 0 && plan->owner != 0) {
		plan->keeps_home = false;
		plan_leave_out(
			plan,
			"The home does not last: under Landlock alone, the workspace's owner cannot reach root's state folder");
	}
}

Plan *plan_new(const Config *config, const char *workspace, const char *const *private_paths,
               GError **error)
{
	g_autoptr(Plan) plan = g_new(Plan, 1);

	*plan = (Plan){
		.namespaces = text_equal(config->jail.isolation, "namespaces"),
		.read_only = config->jail.read_only,
		.workspace = path_resolve(workspace),
		.alias = g_canonicalize_filename(workspace, NULL),
		.home = choose_home(),
		.exposures = g_ptr_array_new_with_free_func(free_exposure),
		.skill_folders = g_ptr_array_new_with_free_func(g_free),
		.private_paths = g_ptr_array_new_with_free_func(g_free),
		.top = path_resolve(workspace),
		.dead_worktrees = g_ptr_array_new_with_free_func(g_free),
		.home_files = json_object(),
		.etc_files = json_object(),
		.caches = g_ptr_array_new_with_free_func(free_exposure),
		.public_etc = g_ptr_array_new_with_free_func(g_free),
		.masks = g_ptr_array_new_with_free_func(free_mask),
		.left_out = g_ptr_array_new_with_free_func(g_free),
		.notes_by_word = json_object(),
		.search_path = g_ptr_array_new_null_terminated(16, g_free, true),
		.named_files = g_ptr_array_new_null_terminated(16, g_free, true),
		.max_processes = config->jail.max_processes,
		.max_open_files = config->jail.max_open_files,
		.scratch_size = config->jail.scratch_size,
		.max_memory = config->jail.max_memory,
	};
	plan->real_home = path_resolve(plan->home);
	list_private_paths(plan, config, private_paths);
	if (!secrets_init(&plan->secrets, plan->workspace, plan->home, config->jail.hide,
	                  config->jail.show, error) ||
	    !check_isolation(plan, config, error) || !credentials_begin(plan, config, error) ||
	    !plan_network(plan, config, error) || !plan_memory(plan, error) ||
	    !expose_work(plan, config, error) || !plan_ssh_agent(plan, config, error) ||
	    !expose_surroundings(plan, error))
		return NULL;
	plan_scratch(plan, config);
	for (const char *const *folder = config->folders; *folder; folder++)
		expose_skills(plan, *folder);
	tell_omissions(plan);
	plan->environment = environment_for_jail(plan, config->jail.env, error);
	return plan->environment && credentials_finish(plan, config, error) ? g_steal_pointer(&plan)
	                                                                    : NULL;
}

void plan_free(Plan *plan)
{
	char *texts[] = { plan->workspace,     plan->alias,     plan->top,   plan->repository,
		          plan->git_directory, plan->user,      plan->home,  plan->state,
		          plan->named_homes,   plan->tasks_dir, plan->shell, plan->git,
		          plan->real_home };
	GPtrArray *lists[] = { plan->dead_worktrees, plan->exposures,     plan->caches,
		               plan->public_etc,     plan->private_paths, plan->masks,
		               plan->search_path,    plan->named_files,   plan->left_out,
		               plan->skill_folders };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_ptr_array_unref(lists[i]);
	json_decref(plan->home_files);
	json_decref(plan->etc_files);
	json_decref(plan->notes_by_word);
	g_strfreev(plan->withheld_variables);
	network_clear(&plan->network);
	secrets_clear(&plan->secrets);
	g_strfreev(plan->environment);
	g_free(plan);
}
