#include "toolworker/jailed/worker/home_files.h"

#include <fcntl.h>
#include <sys/random.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

#define MARK "Copied from outside the jail at its start, less any logins. Changes do not last."

/* Other jails share the home, and must never read half a file. */
static bool replace(const char *path, const char *text, GError **error)
{
	uint32_t random = 0;

	(void)!getrandom(&random, sizeof random, 0);

	g_autofree char *draft = g_strdup_printf("%s.%08x", path, random);
	auto_fd int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd >= 0 && write_all(fd, text, strlen(text)) && rename(draft, path) == 0)
		return true;
	failure_errno(error, "cannot write %s", path);
	unlink(draft);
	return false;
}

static bool write_one(const struct jail *jail, const char *name, const char *text, GError **error)
{
	g_autofree char *path = g_build_filename(jail->home, name, NULL),
			*folder = g_path_get_dirname(path);
	g_autofree char *wanted =
		text ? g_strdup_printf(g_str_has_suffix(name, ".xml") ? "%s\n<!-- " MARK " -->\n"
	                               : g_str_has_suffix(name, ".pub")
	                                       ? "%s" /* scripts take the whole file for the key */
	                                       : "%s\n# " MARK "\n",
	                               text)
		     : NULL;
	g_autofree char *old = NULL;

	/* jail.read may have put the user's own there. */
	if (plan_exposure_of(jail->plan, path) || (!text && access(path, F_OK) < 0))
		return true;

	g_autofree char *real_folder = path_resolve(folder);

	if (plan_lets_tools_write(jail->plan, real_folder))
		return failure(error, "%s is a link into the workspace", folder);
	if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
		g_file_get_contents(path, &old, NULL, NULL);
	if (!wanted && old && strstr(old, MARK))
		unlink(path);
	g_mkdir_with_parents(folder, 0755);
	return !wanted || text_equal(old, wanted) || replace(path, wanted, error);
}

bool home_files_write(const struct jail *jail, GError **error)
{
	const char *name;
	json_t *text;

	json_object_foreach (jail->plan->home_files, name, text)
		if (!write_one(jail, name, json_as_text(text), error))
			return failure_within(
				error,
				"cannot furnish the jail's home, which `agentctl reset-home` empties");
	return true;
}
