#include "toolworker/jailed/worker/stand_in.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/landlock.h"
#include "policy/kernel/syscalls.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/shared/home.h"

enum {
	GIT_PATIENCE_SECONDS = 2
};

bool stand_in_place(const struct jail *jail, const char *path, GError **error)
{
	g_autoptr(GString) text = g_string_new(
		"# This is a stand-in. The real file holds secrets, so it is hidden from every tool.\n"
		"# The user can show it with jail.show.\n");

	return mask_place(jail, path, MASK_STAND_IN, text, error);
}

/* Null if it is longer than a stand-in may be. */
static GString *read_text(int fd)
{
	g_autoptr(GString) text = g_string_new(NULL);

	return lseek(fd, 0, SEEK_SET) == 0 && read_some(fd, text, LONGEST_STAND_IN + 1) >= 0 &&
	                       text->len <= LONGEST_STAND_IN
	               ? g_steal_pointer(&text)
	               : NULL;
}

/* No call is on record for this, and a tool may have set up the repository. So git can write
 * nothing. */
G_NORETURN static void become_git(const Plan *plan, const char *path, int output)
{
	g_autofree char *folder = g_path_get_dirname(path),
			*object = g_strconcat(":.", strrchr(path, '/'), NULL);
	const char *const *argv = WORDS("git", "-C", folder, "-c", "safe.directory=*", "-c",
	                                "core.fsmonitor=", "cat-file", "blob", object);
	int ruleset;

	alarm(GIT_PATIENCE_SECONDS);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ LONGEST_STAND_IN + 1, LONGEST_STAND_IN + 1 });
	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(STDIN_FILENO, STDERR_FILENO) >= 0 &&
	    close_range(3, ~0U, 0) == 0 && landlock_begin(true, &ruleset, NULL) &&
	    landlock_grant(ruleset, "/", GRANT_READ | GRANT_RUN, NULL) &&
	    landlock_grant(ruleset, "/dev/null", GRANT_DEVICE, NULL) &&
	    landlock_enforce(ruleset, NULL) && syscalls_withdraw_for_commands(NULL))
		execve(plan->git, (char **)argv,
		       (char **)WORDS("GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1"));
	_exit(EXIT_FAILED);
}

/* As the index has it; null if it is not there. */
static GString *tracked_text(const Plan *plan, const char *path)
{
	auto_fd int output = memfd_create("tracked", MFD_CLOEXEC);
	pid_t git = plan->git && output >= 0 ? fork() : -1;
	int status;

	if (git == 0)
		become_git(plan, path, output);
	return git > 0 && waitpid(git, &status, 0) == git && status == 0 ? read_text(output) : NULL;
}

static GString *example_text(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);

	for (const char *const *ending = WORDS(".example", ".sample", ".template", ".dist");
	     *ending; ending++) {
		g_autofree char *own = g_strconcat(path, *ending, NULL),
				*shared = g_strconcat(folder, "/.env", *ending, NULL);
		auto_fd int fd = open(access(own, F_OK) == 0 ? own : shared,
		                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			return read_text(fd);
	}
	return NULL;
}

/* Or `git add -A` would commit the stand-in. */
static void have_git_ignore(const struct jail *jail, const char *path)
{
	g_autofree char *top = g_strdup(path),
			*list = g_build_filename(jail->home, GIT_IGNORE_FILE, NULL);
	g_autofree char *real = realpath(list, NULL);
	g_autoptr(GString) line = g_string_new("\n");
	bool found = false;

	for (char *end; !found && (end = strrchr(top, '/'));) {
		g_autofree char *dot_git = g_strdup_printf("%.*s/.git", (int)(end - top), top);

		*end = '\0';
		found = access(dot_git, F_OK) == 0;
	}
	for (const char *c = path + strlen(found ? top : jail->plan->top); *c; c++)
		g_string_append_printf(line,
		                       *c == '\n'             ? "?"
		                       : strchr("\\*?[ ", *c) ? "\\%c"
		                                              : "%c",
		                       *c);
	g_string_append_c(line, '\n');

	auto_fd int fd = text_equal(real, list)
	                         ? open(list, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)
	                         : -1;

	write_all(fd, line->str, line->len);
}

/* Any tool can write there too, which gains it one guess. */
static char *copy_of(const struct jail *jail, const char *path)
{
	g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);

	return g_strconcat(jail->home, "/.agentd-written-", name, NULL);
}

static GString *file_text(const char *path)
{
	auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return read_text(fd);
}

void stand_in_forgo(const struct jail *jail, const char *path)
{
	g_autofree char *copy = copy_of(jail, path);
	g_autoptr(GString) text = file_text(path);

	if (text)
		g_file_set_contents_full(copy, text->str, text->len, G_FILE_SET_CONTENTS_CONSISTENT,
		                         0600, NULL);
}

bool stand_in_is_needed(const Plan *plan, const char *path)
{
	g_autoptr(GString) own = file_text(path);
	g_autoptr(GString) known = own ? tracked_text(plan, path) ?: example_text(path) : NULL;

	return access(path, F_OK) == 0 && !(known && g_string_equal(own, known));
}

enum stand_in stand_in_refine(const struct jail *jail, const char *path)
{
	g_autofree char *copy = copy_of(jail, path);
	g_autoptr(GString) written = file_text(copy), tracked = tracked_text(jail->plan, path);
	g_autoptr(GString) example = tracked ? NULL : example_text(path);

	if ((written || tracked || example) && mask_guess(jail, path, written ?: tracked ?: example))
		return STAND_IN_NONE;
	unlink(copy);
	if (tracked && mask_place(jail, path, MASK_STAND_IN, tracked, NULL))
		return STAND_IN_COMMITTED;
	have_git_ignore(jail, path);
	return STAND_IN_COMMENT;
}
