#include "toolworker/host/launcher/toolchains.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/launcher/exposing.h"

enum {
	LONGEST_FIRST_LINE = 256,
	DEEPEST = 8, /* programs that lead to folders of programs that lead on */
};

/* Version managers, whose shims give no sign of what they will run. They are shown even when they
 * are not on PATH, as they are not in a service. */
static const struct manager {
	const char *folders;  /* below the home folder */
	const char *programs; /* below each of those, for PATH */
	const char *logins;   /* likewise, where they lie too deep to be noticed */
} managers[] = {
	{ ".local/bin", "." },
	{ ".local/{lib,pipx,share/pipx,share/uv/python,share/uv/tools,share/mise/installs}" },
	{ ".cargo/bin", "." },
	{ ".rustup" },
	{ "{go,.bun,.deno}/bin", "." },
	{ "sdk/go*" },
	{ ".nvm", NULL, "versions/node/*/etc/npmrc" },
	{ ".volta", "bin" },
	{ ".pyenv", "{shims,bin}", "versions/*/pip.conf" },
	{ ".{rbenv,asdf}", "{shims,bin}" },
	{ ".sdkman/candidates", "*/current/bin" },
	{ "{miniconda3,anaconda3,miniforge3,mambaforge,micromamba}", "condabin",
	  "{.,envs/*}/{.condarc,condarc.d/*,pip.conf,pkgs/urls*}" },
	{ ".conda/envs", NULL, "*/{.condarc,pip.conf}" },
};

/* What installers put beside a folder of programs. The first kind marks an installation. */
#define LIBRARIES "lib,lib32,lib64,libexec,pkg/tool,Cellar,node_modules,versions,installs,envs"
#define RESOURCES "include,share,opt,plugins,toolchains,install/global,pyvenv.cfg"

static bool has(const char *folder, const char *pattern)
{
	g_auto(GStrv) found = paths_matching(folder, pattern);

	return *found != NULL;
}

/* A program's dot-folder in the home has its logins too, and a checkout is someone's project. */
static bool holds_only_programs(const Plan *plan, const char *folder)
{
	g_autofree char *parent = g_path_get_dirname(folder);

	return !plan_is_personal(plan, folder) && !has(folder, ".git") &&
	       !(text_equal(parent, plan->home) && strrchr(folder, '/')[1] == '.');
}

static void show_each(Plan *plan, const char *folder, const char *pattern)
{
	g_auto(GStrv) parts = paths_matching(folder, pattern);

	for (char **part = parts; *part; part++)
		plan_show(plan, *part);
}

bool expose_installation(Plan *plan, const char *folder)
{
	if (!holds_only_programs(plan, folder) || !plan_show(plan, folder))
		show_each(plan, folder, "{bin,shims," LIBRARIES "," RESOURCES "}");
	return !plan_is_personal(plan, folder);
}

static bool is_for_programs(const char *folder)
{
	return g_strv_contains(WORDS("bin", "sbin", "shims", "condabin", ".bin"),
	                       strrchr(folder, '/') + 1);
}

struct search {
	Plan *plan;
	GHashTable *seen;  /* folders of programs */
	GHashTable *shown; /* programs, since many shims lead to one */
	GHashTable *installations;
	int depth;
};

static bool show_programs(struct search *search, const char *folder);

static bool is_systems(const char *path)
{
	return path_is_within(path, "/usr") || path_is_within(path, "/bin") ||
	       path_is_within(path, "/sbin") || path_is_within(path, "/lib") ||
	       path_is_within(path, "/nix/store");
}

/* Shows one program with what lies around it, and so for each link on the way to its file. */
static bool show_program(struct search *search, const char *path)
{
	Plan *plan = search->plan;
	g_autofree char *real = plan_resolve(plan, path), *folder = g_path_get_dirname(path);

	if (!real || access(real, F_OK) < 0)
		return true; /* it is the workspace's, or is missing outside too */
	if (is_for_programs(folder))
		return show_programs(search, folder) && plan_shows(plan, path);

	g_autofree char *target = link_target(AT_FDCWD, path), *real_folder = path_resolve(folder);
	g_autofree char *next = target ? g_canonicalize_filename(target, real_folder) : NULL;

	return (!next || show_program(search, next)) &&
	       ((holds_only_programs(plan, folder) && plan_show(plan, folder)) ||
	        plan_show(plan, path));
}

static bool is_regular(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, 0) == 0 && S_ISREG(status.st_mode);
}

/* Where an entry of a folder of programs leads: its link's target, or its script's interpreter. */
static char *leads_to(const char *folder, DIR *listing, const struct dirent *entry)
{
	g_autofree char *target =
		entry->d_type == DT_REG ? NULL : link_target(dirfd(listing), entry->d_name);

	if (target)
		return g_canonicalize_filename(target, folder);

	char start[LONGEST_FIRST_LINE + 1] = "";
	auto_fd int fd =
		entry->d_type == DT_REG || is_regular(dirfd(listing), entry->d_name)
			? openat(dirfd(listing), entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
			: -1;

	return fd >= 0 && read(fd, start, LONGEST_FIRST_LINE) > 0 && g_str_has_prefix(start, "#!/")
	               ? g_strndup(start + 2, strcspn(start + 2, " \t\r\n"))
	               : NULL;
}

static void follow_programs(struct search *search, const char *folder)
{
	Plan *plan = search->plan;
	g_autoptr(DIR) listing = opendir(folder);
	bool has_own_scripts = !is_systems(folder);

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		/* Most of /etc/alternatives is manual pages. */
		if (entry->d_type == DT_DIR || (entry->d_type == DT_REG && !has_own_scripts) ||
		    g_str_has_suffix(entry->d_name, ".gz"))
			continue;

		g_autofree char *next = leads_to(folder, listing, entry);

		/* The distribution's own links stay in it, and there are thousands. */
		if (!next || path_is_within(next, "/etc/alternatives") ||
		    (is_systems(next) && !path_is_within(next, "/usr/local")) ||
		    g_hash_table_contains(search->shown, next))
			continue;
		if (show_program(search, next))
			g_hash_table_add(search->shown, g_steal_pointer(&next));
		else
			plan_tell(
				plan, entry->d_name, "jail.read",
				plan_leave_out(
					plan,
					"%s/%s needs %s, which lies among private files or logins",
					folder, entry->d_name, next));
	}
}

static bool show_programs(struct search *search, const char *folder)
{
	Plan *plan = search->plan;
	g_autofree char *real = plan_resolve(plan, folder), *prefix = g_path_get_dirname(folder);

	if (!real || search->depth == DEEPEST || !g_hash_table_add(search->seen, g_strdup(folder)))
		return true;
	if (is_for_programs(folder) && !is_systems(real) &&
	    g_hash_table_add(search->installations, g_strdup(prefix)) &&
	    has(prefix, "{" LIBRARIES "}"))
		expose_installation(plan, prefix);
	if (!plan_show(plan, folder))
		return false;
	search->depth++;
	if (text_equal(real, folder))
		follow_programs(search, folder);
	else
		show_programs(search, real);
	search->depth--;
	return true;
}

static void leave_out_folder(Plan *plan, const char *folder, const char *why)
{
	const char *sentence = plan_leave_out(plan, "%s is on PATH, but %s", folder, why);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE) &&
		    !g_file_test(path, G_FILE_TEST_IS_DIR))
			plan_tell(plan, name, "jail.read", sentence);
	}
}

static void add_to_search_path(Plan *plan, const char *folder)
{
	if (!g_ptr_array_find_with_equal_func(plan->search_path, folder, g_str_equal, NULL))
		g_ptr_array_add(plan->search_path, g_strdup(folder));
}

static void show_path_entry(struct search *search, const char *entry)
{
	Plan *plan = search->plan;
	g_autofree char *folder = g_canonicalize_filename(entry, plan->workspace);

	if (fnmatch("/mnt/[a-z]/*", folder, 0) == 0) /* WSL's view of Windows, slow to list */
		return;
	add_to_search_path(plan, entry);
	if (path_is_within(folder, plan->top) || !g_file_test(folder, G_FILE_TEST_IS_DIR))
		return;
	if (path_is_within(folder, "/snap"))
		leave_out_folder(plan, folder, "snaps cannot start in the jail");
	else if (!show_programs(search, folder))
		leave_out_folder(plan, folder,
		                 "it holds private files or logins, so the jail leaves it out");
}

static void show_manager(Plan *plan, const char *folder, const struct manager *manager,
                         GStrvBuilder *programs)
{
	g_autofree char *real = path_resolve(folder);
	g_auto(GStrv) logins = paths_matching(folder, manager->logins);
	g_auto(GStrv) found = paths_matching(folder, manager->programs);

	if ((*logins && !plan->namespaces) || !plan_show(plan, folder))
		return;
	for (char **path = logins; *path; path++) {
		g_autofree char *twin = g_build_filename(real, *path + strlen(folder), NULL);

		plan_mask(plan, *path, MASK_STAND_IN, "");
		if (!text_equal(twin, *path))
			plan_mask(plan, twin, MASK_STAND_IN, "");
	}
	g_strv_builder_addv(programs, (const char **)found);
}

char *find_trusted_program(const Plan *plan, const char *name)
{
	g_autofree char *path = g_strconcat(g_getenv("PATH") ?: "", ":/usr/bin:/bin", NULL);
	g_auto(GStrv) folders = g_strsplit(path, ":", -1);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *program = g_build_filename(*folder, name, NULL);
		g_autofree char *real =
			access(program, X_OK) == 0 ? plan_resolve(plan, program) : NULL;

		if (real)
			return g_steal_pointer(&program);
	}
	return NULL;
}

void expose_toolchains(Plan *plan)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_auto(GStrv) hosts_path = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
	g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
	g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) installations =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct search search = { plan, seen, shown, installations };

	/* The user's own order first, so that the same versions win as outside. */
	g_strv_builder_addv(folders, (const char **)hosts_path);
	for (size_t i = 0; i < G_N_ELEMENTS(managers); i++) {
		g_auto(GStrv) found = paths_matching(plan->home, managers[i].folders);

		for (char **folder = found; *folder; folder++)
			show_manager(plan, *folder, &managers[i], folders);
	}
	g_strv_builder_add_many(folders, "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin",
	                        NULL);
	if (g_file_test("/usr/local/go/bin", G_FILE_TEST_IS_DIR))
		g_strv_builder_add(folders, "/usr/local/go/bin");

	g_auto(GStrv) entries = g_strv_builder_end(folders);

	for (char **entry = entries; *entry; entry++)
		if (**entry)
			show_path_entry(&search, *entry);
	follow_programs(&search, "/etc/alternatives");
	plan->shell = access("/bin/bash", X_OK) == 0 ? NULL : find_trusted_program(plan, "bash");
	plan->shell = plan->shell ?: g_strdup("/bin/bash");
}

/* A tool can write the link, so all that it can have shown is a Python that is no one's project. */
static bool show_python(Plan *plan, const char *program)
{
	g_autofree char *real = plan_resolve(plan, program);

	for (const char *const *path = WORDS(program, real); real && *path; path++) {
		g_autofree char *folder = g_path_get_dirname(*path),
				*prefix = g_path_get_dirname(folder);

		if (fnmatch("*/bin/py[tp][hy]*", *path, 0) != 0 || has(prefix, "pyvenv.cfg") ||
		    !plan_show(plan, folder))
			return plan_shows(plan, program);
		show_each(plan, prefix, "{lib,lib64,include,ssl}");
	}
	return real != NULL;
}

/* Follows bin/python to the first path outside the environment; null if there is none. */
static char *interpreter_of(const char *environment)
{
	char *path = g_build_filename(environment, "bin/python", NULL);

	for (int links = 0; path && links < DEEPEST && path_is_within(path, environment); links++) {
		g_autofree char *link = path, *folder = g_path_get_dirname(link),
				*target = link_target(AT_FDCWD, link);

		path = target ? g_canonicalize_filename(target, folder) : NULL;
	}
	return path;
}

/* One made with --copies names its installation only in its settings. */
static char *python_named_in(const char *settings)
{
	g_autofree char *text = read_start(settings, PATH_MAX);
	const char *home = text ? strstr(text, "home = /") : NULL;

	if (!home)
		return NULL;
	home += strlen("home = ");
	return g_strdup_printf("%.*s/python3", (int)strcspn(home, "\r\n"), home);
}

void expose_interpreters(Plan *plan)
{
	g_auto(GStrv) found = paths_matching(plan->workspace,
	                                     "{*,.[!.]*,*/.venv,*/venv,.tox/*,.nox/*}/pyvenv.cfg");

	for (char **settings = found; *settings; settings++) {
		g_autofree char *environment = g_path_get_dirname(*settings);
		g_autofree char *python = interpreter_of(environment) ?: python_named_in(*settings);

		if (!python || access(python, X_OK) < 0 || plan_shows(plan, python) ||
		    show_python(plan, python))
			continue;
		/* uv takes an environment without its interpreter for broken, and deletes it. */
		plan_mask(plan, environment, MASK_READ_ONLY, NULL);
		plan_tell(
			plan, strrchr(environment, '/') + 1, "jail.read",
			plan_leave_out(
				plan,
				"%s was made by %s, which the jail leaves out, so it is read-only",
				environment, python));
	}
}
