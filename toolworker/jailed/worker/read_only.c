#include "toolworker/jailed/worker/read_only.h"

#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/landlock.h"
#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/jobs.h"

static const enum grant everything = GRANT_READ | GRANT_RUN | GRANT_WRITE;

/* A grant takes in what is mounted below it, and the workspace may be mounted in the home or in
 * /tmp. Then the grants go to all else that is there. */
static void grant_scratch(int ruleset, const Plan *plan, const char *path)
{
	g_autofree char *real = realpath(path, NULL);

	if (!text_equal(real, path) || plan_lets_tools_write(plan, path))
		return;
	if (!plan_has_work_in(plan, path))
		return (void)landlock_grant(ruleset, path, everything, NULL);

	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *inner = g_build_filename(path, name, NULL);

		grant_scratch(ruleset, plan, inner);
	}
}

static bool restrict_writes(const struct jail *jail, const char *output_folder, GError **error)
{
	const Plan *plan = jail->plan;
	auto_fd int ruleset = -1;

	mkdir(output_folder, 0700);
	/* What the jail's own ruleset refuses stays refused, whatever this one grants. */
	if (!landlock_begin(true, &ruleset, error) ||
	    !landlock_grant(ruleset, "/", GRANT_READ | GRANT_RUN, error))
		return false;
	for (const char *const *path = WORDS(jail->tmp, jail->home, "/tmp", "/var/tmp", "/dev/shm");
	     *path; path++)
		grant_scratch(ruleset, plan, *path);
	for (const char *const *path =
	             WORDS("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/pts", "/proc");
	     *path; path++)
		landlock_grant(ruleset, *path, GRANT_DEVICE, NULL);
	return landlock_enforce(ruleset, error);
}

json_t *read_only_dispatch(const Catalogue *catalogue, const char *name, json_t *arguments,
                           struct workspace *workspace, struct call_extras *extras)
{
	const struct jail *usual = extras->jail;
	struct jail jail = *usual;
	g_auto(GStrv) environment = g_strdupv(jail.environment);
	g_autoptr(GError) error = NULL;

	if (!restrict_writes(usual, jobs_folder(extras->jobs), &error))
		return result_new(OUTCOME_ERROR, TOOL_FAILED "%s", name, error->message);
	if (plan_has_work_in(jail.plan, jail.tmp))
		jail.environment = environment =
			g_environ_setenv(environment, "TMPDIR", jobs_folder(extras->jobs), true);
	extras->jail = &jail;

	json_t *result = dispatcher_dispatch(catalogue, name, arguments, workspace, extras);
	const char *text = json_get_text(result, "text");

	extras->jail = usual;
	if (extras->tool && !extras->tool->read_only && text && strstr(text, "Permission denied"))
		json_object_set_new(
			result, "text",
			json_sprintf(
				"%s%s[jail: In plan mode only $TMPDIR and $HOME can be written.]\n",
				text, g_str_has_suffix(text, "\n") ? "" : "\n"));
	return result;
}

struct dispatch {
	const Catalogue *catalogue;
	const char *name;
	json_t *arguments;
	struct workspace *workspace;
	struct call_extras *extras;
};

static void *dispatch_thread(void *data)
{
	const struct dispatch *call = data;

	return read_only_dispatch(call->catalogue, call->name, call->arguments, call->workspace,
	                          call->extras);
}

json_t *read_only_dispatch_apart(const Catalogue *catalogue, const char *name, json_t *arguments,
                                 struct workspace *workspace, struct call_extras *extras)
{
	struct dispatch call = { catalogue, name, arguments, workspace, extras };
	g_autoptr(GError) error = NULL;
	GThread *thread = g_thread_try_new(NULL, dispatch_thread, &call, &error);

	return thread ? g_thread_join(thread)
	              : result_new(OUTCOME_ERROR, TOOL_FAILED "%s", name, error->message);
}
