#include "toolworker/host/launcher/exposing.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/logins.h"

enum {
	MOST_LINKS = 40,
	LONGEST_NOTE = 1000,
	LARGEST_SETTINGS = 1 << 20,
};

static bool may_expose(const Plan *plan, const char *path, const char *source, bool writable,
                       GError **error)
{
	const struct exposure *around = plan_exposure_of(plan, path);

	if ((writable || !plan->exposures->len) && path_is_within(plan->real_home, source))
		return failure(error,
		               "it is or contains the home folder; choose a project's folder");
	for (size_t i = 0; i < plan->private_paths->len; i++)
		if (path_is_within(plan->private_paths->pdata[i], source))
			return failure(error, "it is or contains %s, which tools must not reach",
			               (char *)plan->private_paths->pdata[i]);
	for (const char *const *own = WORDS("/proc", "/dev/pts"); *own; own++)
		if (path_is_within(source, *own) || path_is_within(*own, source))
			return failure(error, "the jail has its own %s", *own);
	if (around && around->flags & EXPOSE_WRITABLE && !text_equal(path, source))
		return failure(error, "it goes through a link that a tool could have made");
	return true;
}

bool plan_expose(Plan *plan, const char *what, const char *path, enum exposure_flags flags,
                 GError **error)
{
	g_autofree char *source = path_resolve(path);

	if (!may_expose(plan, path, source, flags & EXPOSE_WRITABLE, error))
		return failure_within(error, "cannot use %s as %s", path, what);
	if (access(source, F_OK) < 0)
		return failure_errno(error, "cannot use %s as %s", path, what);

	struct exposure *exposure = g_new(struct exposure, 1);

	*exposure = (struct exposure){ g_steal_pointer(&source), g_strdup(path), flags };
	g_ptr_array_add(plan->exposures, exposure);
	return true;
}

cpu_set_t other_processors(void)
{
	cpu_set_t allowed = { 0 };

	sched_getaffinity(0, sizeof allowed, &allowed);
	CPU_CLR(sched_getcpu(), &allowed);
	return allowed;
}

void plan_await_survey(Plan *plan)
{
	if (plan->is_surveying)
		pthread_join(plan->surveyor, NULL);
	plan->is_surveying = false;
}

char **paths_matching(const char *folder, const char *pattern)
{
	g_autoptr(GString) full = g_string_new(NULL);
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	glob_t found = { 0 };

	for (const char *c = folder; *c; c++)
		g_string_append_printf(full, strchr("*?[{\\", *c) ? "\\%c" : "%c", *c);
	if (pattern && glob(g_string_append(g_string_append_c(full, '/'), pattern)->str, GLOB_BRACE,
	                    NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++) {
			g_autofree char *path = g_canonicalize_filename(found.gl_pathv[i], "/");

			if (g_file_test(path, G_FILE_TEST_EXISTS))
				g_strv_builder_add(paths, path);
		}
	globfree(&found);
	return g_strv_builder_end(paths);
}

char *read_start(const char *path, size_t most)
{
	struct stat status;
	auto_fd int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
	                         ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
	                         : -1;
	g_autoptr(GString) text = g_string_new(NULL);

	return fd >= 0 && read_some(fd, text, MIN(most, (size_t)status.st_size)) >= 0
	               ? g_string_free(g_steal_pointer(&text), false)
	               : NULL;
}

bool wipe_if_key(char *text)
{
	bool has_key = text && strstr(text, "PRIVATE KEY");

	if (has_key)
		explicit_bzero(text, strlen(text));
	return has_key;
}

void plan_mask(Plan *plan, const char *path, enum mask_kind kind, const char *text)
{
	struct mask mask = { g_strdup(path), kind, g_strdup(text) };

	g_ptr_array_add(plan->masks, g_memdup2(&mask, sizeof mask));
}

const char *plan_leave_out(Plan *plan, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *sentence = text_printable(text);
	unsigned count = plan->left_out->len;

	if (count == 0 || !text_equal(plan->left_out->pdata[count - 1], sentence))
		g_ptr_array_add(plan->left_out, g_steal_pointer(&sentence));
	return plan->left_out->pdata[plan->left_out->len - 1];
}

void plan_tell(Plan *plan, const char *words, const char *key, const char *sentence)
{
	g_auto(GStrv) each = g_strsplit(words, " ", -1);

	for (char **word = each; *word; word++) {
		const char *earlier = json_get_text(plan->notes_by_word, *word);

		if (**word && (!earlier || strlen(earlier) < LONGEST_NOTE))
			json_object_set_new(plan->notes_by_word, *word,
			                    json_sprintf("%s%s%s. The user can add it to %s.",
			                                 earlier ?: "", earlier ? " " : "",
			                                 sentence, key));
	}
}

static char *resolve(const Plan *plan, const char *path, int *links)
{
	if (!path[strspn(path, "/")])
		return g_strdup("/");

	g_autofree char *bare = g_strdup(path);

	while (g_str_has_suffix(bare, "/"))
		bare[strlen(bare) - 1] = '\0';

	g_autofree char *above = g_path_get_dirname(bare), *name = g_path_get_basename(bare);
	g_autofree char *folder = resolve(plan, above, links);
	g_autofree char *full = folder ? g_canonicalize_filename(name, folder) : NULL;

	if (!full || plan_lets_tools_write(plan, full))
		return NULL;

	g_autofree char *target = link_target(AT_FDCWD, full);
	g_autofree char *next =
		target ? g_build_filename(*target == '/' ? "/" : folder, target, NULL) : NULL;

	if (!next)
		return g_steal_pointer(&full);
	return ++*links > MOST_LINKS ? NULL : resolve(plan, next, links);
}

char *plan_resolve(const Plan *plan, const char *path)
{
	return *path == '/' ? resolve(plan, path, &(int){ 0 }) : NULL;
}

static bool is_personal_below(const char *home, const char *path)
{
	if (path_is_within(home, path))
		return true;
	if (!path_is_within(path, home))
		return false;
	path += strlen(home) + 1;
	for (const char *const *keys =
	             WORDS(".ssh", ".gnupg", ".password-store", ".local/share/keyrings");
	     *keys; keys++)
		if (path_is_within(path, *keys))
			return true;
	return g_strv_contains(WORDS(".aws", ".azure", ".cache", ".config", ".docker", ".kube",
	                             ".local", ".local/share", ".local/state", ".var", "Desktop",
	                             "Documents", "Downloads", "Pictures", "snap"),
	                       path);
}

bool plan_is_personal(const Plan *plan, const char *path)
{
	return is_personal_below(plan->home, path) || is_personal_below(plan->real_home, path) ||
	       g_strv_contains(WORDS("/etc", "/home", "/media", "/mnt", "/opt", "/root", "/run",
	                             "/srv", "/tmp", "/var", "/var/lib", "/var/tmp"),
	                       path);
}

/* Null if the file holds nothing to hide. */
static char *stand_in_for(const char *path)
{
	if (!g_str_has_suffix(path, ".xml"))
		return g_strdup("# The jail hides this file, which may hold a login.\n");

	g_autofree char *text = read_start(path, LARGEST_SETTINGS);

	return text && strcasestr(text, "<pass") ? xml_without_logins(text) : NULL;
}

/* By their names, or because they alone are closed to other users. */
static void find_logins(const Plan *plan, const char *folder, GPtrArray *found)
{
	g_autoptr(DIR) listing = opendir(folder);
	struct stat around, status;

	if (!listing || fstat(dirfd(listing), &around) < 0)
		return;
	for (struct dirent *entry; (entry = readdir(listing));) {
		if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode) || status.st_mode & S_IXUSR)
			continue;

		g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);

		if (is_login_file(entry->d_name) || is_secret(&plan->secrets, path, false) ||
		    around.st_mode & ~status.st_mode & S_IROTH)
			g_ptr_array_add(found, g_steal_pointer(&path));
	}
}

static bool show_as(Plan *plan, const char *path)
{
	g_autoptr(GPtrArray) logins = g_ptr_array_new_with_free_func(g_free);

	if (plan_exposure_of(plan, path))
		return true;
	for (const char *const *inner = WORDS("", "etc", "conf"); *inner; inner++) {
		g_autofree char *folder = g_build_filename(path, *inner, NULL);

		find_logins(plan, folder, logins);
	}
	/* Landlock alone cannot hide a file in a folder that it grants. */
	if ((logins->len > 0 && !plan->namespaces) ||
	    !plan_expose(plan, "a toolchain", path, 0, NULL))
		return false;
	for (size_t i = 0; i < logins->len; i++) {
		g_autofree char *text = stand_in_for(logins->pdata[i]);

		if (text)
			plan_mask(plan, logins->pdata[i], MASK_STAND_IN, text);
	}
	return true;
}

static bool is_public_etc(Plan *plan, const char *path)
{
	if (!path_is_within(path, "/etc"))
		return false;
	plan_await_survey(plan);
	for (size_t i = 0; i < plan->public_etc->len; i++)
		if (path[4] && path_is_within(path + strlen("/etc/"), plan->public_etc->pdata[i]))
			return true;
	return false;
}

static bool is_shown(Plan *plan, const char *path)
{
	return plan_exposure_of(plan, path) || is_public_etc(plan, path);
}

bool plan_shows(Plan *plan, const char *path)
{
	g_autofree char *named = g_canonicalize_filename(path, "/"), *real = path_resolve(named);

	return is_shown(plan, named) && is_shown(plan, real);
}

bool plan_show(Plan *plan, const char *path)
{
	g_autofree char *named = g_canonicalize_filename(path, "/");
	g_autofree char *real = plan_resolve(plan, named);

	if (!real || access(real, F_OK) < 0)
		return false;
	if (is_shown(plan, named) && is_shown(plan, real))
		return true;
	/* What holds the project is shown by choice alone, and would give a view without its masks.
	 */
	return !plan_is_personal(plan, real) && !plan_is_personal(plan, named) &&
	       !path_is_within(plan->top, real) && !path_is_within(real, plan->top) &&
	       !path_is_within(real, "/etc") && show_as(plan, real) &&
	       (path_is_within(named, "/etc") || show_as(plan, named));
}
