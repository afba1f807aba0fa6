#include "toolworker/jailed/worker/git.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/guards.h"
#include "policy/kernel/landlock.h"
#include "policy/kernel/syscalls.h"
#include "toolworker/jailed/worker/masks.h"

enum {
	PATIENCE_SECONDS = 2,
	LOG_TAIL = 16 << 10,
	MOST_COMMITS = 4, /* of one command, that are looked into */
	LONGEST_LIST = 4 << 20,
	MOST_NOTES = 5,
};

/* No call is on record for this, and a tool may have set up the repository. So git can write
 * nothing. */
G_NORETURN static void become_git(const Plan *plan, const char *folder,
                                  const char *const *arguments, int output, size_t most)
{
	GStrvBuilder *argv = g_strv_builder_new();
	int ruleset;

	g_strv_builder_add_many(argv, "git", "-C", folder, "-c", "safe.directory=*", "-c",
	                        "core.fsmonitor=", NULL);
	g_strv_builder_addv(argv, (const char **)arguments);
	alarm(PATIENCE_SECONDS);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most });
	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(STDIN_FILENO, STDERR_FILENO) >= 0 &&
	    close_range(3, ~0U, 0) == 0 && landlock_begin(true, &ruleset, NULL) &&
	    landlock_grant(ruleset, "/", GRANT_READ | GRANT_RUN, NULL) &&
	    landlock_grant(ruleset, "/dev/null", GRANT_DEVICE, NULL) &&
	    landlock_enforce(ruleset, NULL) && syscalls_withdraw_for_commands(NULL))
		execve(plan->git, g_strv_builder_end(argv),
		       (char **)WORDS("GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1"));
	_exit(EXIT_FAILED);
}

GString *git_ask(const Plan *plan, const char *folder, const char *const *arguments, size_t most)
{
	auto_fd int output = memfd_create("git", MFD_CLOEXEC);
	pid_t git = plan->git && output >= 0 ? fork() : -1;
	int status;

	if (git == 0)
		become_git(plan, folder, arguments, output, most);
	return git > 0 && waitpid(git, &status, 0) == git && status == 0 &&
	                       lseek(output, 0, SEEK_SET) == 0
	               ? read_up_to(output, most)
	               : NULL;
}

static int open_log(const Plan *plan)
{
	g_autofree char *path = g_build_filename(plan->git_directory, "logs/HEAD", NULL);

	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

off_t git_log_size(const Plan *plan)
{
	auto_fd int log = open_log(plan);

	return MAX(lseek(log, 0, SEEK_END), 0);
}

/* Why what the jail shows at this path need not be what the user or a merge left there; or null. */
static const char *why_not_the_users(const struct jail *jail, const Policy *policy,
                                     const char *path)
{
	const struct mask *mask = mask_at(jail, path);
	const char *inside = path_below(path, jail->plan->workspace);

	if (mask && mask->kind == MASK_STAND_IN)
		return "which is hidden (jail.show shows it), so what was committed is its stand-in";
	if (!inside)
		return "which is outside the workspace, so no checkout or merge here has updated it";
	return guard_watches(policy, inside) ? "which is guarded, so a guard may have put it back"
	                                     : NULL;
}

static void note_paths(const struct jail *jail, const Policy *policy, const char *commit,
                       GPtrArray *notes)
{
	g_autoptr(GString) list = git_ask(jail->plan, jail->plan->top,
	                                  WORDS("diff-tree", "-r", "-c", "-z", "--root",
	                                        "--name-only", "--no-commit-id", commit),
	                                  LONGEST_LIST);

	for (size_t at = 0; list && at < list->len && notes->len < MOST_NOTES;
	     at += strlen(list->str + at) + 1) {
		g_autofree char *path = g_build_filename(jail->plan->top, list->str + at, NULL);
		g_autofree char *name = text_printable(list->str + at);
		const char *why = why_not_the_users(jail, policy, path);

		if (why)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"Commit %.7s changes %.200s, %s. If that was not meant, take it out of the commit.",
					commit, name, why));
	}
}

void git_note_commits(const struct jail *jail, const Policy *policy, off_t log_size,
                      const char *command, GPtrArray *notes)
{
	auto_fd int log = open_log(jail->plan);
	g_autoptr(GString) added = g_string_new(NULL);
	int commits = 0;

	if (lseek(log, log_size, SEEK_SET) >= 0)
		read_some(log, added, LOG_TAIL);

	g_auto(GStrv) entries = g_strsplit(added->str, "\n", -1);

	for (char **entry = entries; *entry && commits < MOST_COMMITS; entry++) {
		char commit[65];

		if (strstr(*entry, "\tcommit") && sscanf(*entry, "%*s %64[0-9a-f]", commit) == 1) {
			note_paths(jail, policy, commit, notes);
			commits++;
		}
	}
	/* The log shows a script's commits; the command's text shows tags, and other repositories'.
	 */
	if (jail->plan->signs_commits &&
	    (g_regex_match_simple("\t(commit|rebase|cherry-pick|revert|am|.*: Merge made)",
	                          added->str, G_REGEX_RAW, 0) ||
	     g_regex_match_simple("\\bgit( +-\\S+( +[^- ]\\S*)?)* +(commit|tag +-[am])\\b",
	                          command ?: "", G_REGEX_RAW, 0)))
		g_ptr_array_add(
			notes,
			g_strdup(
				"The user signs commits, but the jail has no key, so those made here are not signed. Tell the user."));
}
