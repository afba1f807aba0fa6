#include "toolworker/shared/plan.h"

#include <sys/stat.h>

#include "common/files.h"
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

bool plan_lets_tools_write(const Plan *plan, const char *path)
{
	const struct exposure *around = plan_exposure_of(plan, path);

	return path_is_within(path, plan->workspace) || (around && around->flags & EXPOSE_WRITABLE);
}

bool plan_has_work_in(const Plan *plan, const char *folder)
{
	for (size_t i = 0; i < plan->exposures->len; i++) {
		const struct exposure *exposure = plan->exposures->pdata[i];

		if (exposure->flags & EXPOSE_WRITABLE && path_is_within(exposure->target, folder))
			return true;
	}
	return path_is_within(plan->workspace, folder);
}

char *plan_barrier(const Plan *plan)
{
	/* Programs need to write in these, even if a project lies there too. */
	const char *const *in_home =
		WORDS(".cache", ".config", ".local", ".local/share", ".local/state", "go");
	const char *scratch = NULL;

	for (const char *const *folder = WORDS("/tmp", "/var/tmp", "/dev/shm", plan->home); *folder;
	     folder++)
		if (path_is_within(plan->top, *folder))
			scratch = *folder;
	if (!scratch || !plan->namespaces || text_equal(scratch, plan->top))
		return NULL;

	const char *below = plan->top + strlen(scratch) + 1;

	for (const char *end = below; (end = strchr(end, '/')); end++) {
		g_autofree char *folder = g_strndup(below, end - below);

		if (scratch != plan->home || !g_strv_contains(in_home, folder))
			return g_build_filename(scratch, folder, NULL);
	}
	return NULL;
}

char *workspace_key(const char *workspace)
{
	g_autofree char *name = g_path_get_basename(workspace);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, workspace, -1);

	g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
	return g_strdup_printf("%.40s-%.16s", name, hash);
}
