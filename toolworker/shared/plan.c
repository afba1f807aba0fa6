#include "toolworker/shared/plan.h"

#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

const struct exposure *plan_exposure_of(const Plan *plan, const char *path)
{
	const struct exposure *innermost = NULL;

	for (size_t i = 0; i < plan->exposures->len; i++) {
		const struct exposure *exposure = plan->exposures->pdata[i];

		if (path_is_within(path, exposure->target) &&
		    (!innermost || path_is_within(exposure->target, innermost->target)))
			innermost = exposure;
	}
	return innermost;
}

static bool may_expose(const Plan *plan, const char *path, const char *source, bool writable,
                       GError **error)
{
	g_autofree char *home = path_resolve(plan->home);
	const struct exposure *around = plan_exposure_of(plan, path);

	if ((writable || !plan->exposures->len) && path_is_within(home, source))
		return failure(error,
		               "it is or contains the home folder; choose a project's folder");
	for (size_t i = 0; i < plan->private_paths->len; i++)
		if (path_is_within(plan->private_paths->pdata[i], source))
			return failure(error, "it is or contains %s, which tools must not reach",
			               (char *)plan->private_paths->pdata[i]);
	for (const char *const *own = WORDS("/proc", "/dev/pts"); *own; own++)
		if (path_is_within(source, *own) || path_is_within(*own, source))
			return failure(error, "the jail has its own %s", *own);
	if (around && around->writable && !text_equal(path, source))
		return failure(error, "it goes through a link that a tool could have made");
	return true;
}

bool plan_expose(Plan *plan, const char *what, const char *path, bool writable, GError **error)
{
	g_autofree char *source = path_resolve(path);

	if (!may_expose(plan, path, source, writable, error))
		return failure_within(error, "cannot use %s as %s", path, what);
	if (access(source, F_OK) < 0)
		return failure_errno(error, "cannot use %s as %s", path, what);

	struct exposure *exposure = g_new(struct exposure, 1);

	*exposure = (struct exposure){ g_steal_pointer(&source), g_strdup(path), writable, -1 };
	g_ptr_array_add(plan->exposures, exposure);
	return true;
}

char *workspace_key(const char *workspace)
{
	g_autofree char *name = g_path_get_basename(workspace);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, workspace, -1);

	g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
	return g_strdup_printf("%.40s-%.16s", name, hash);
}
