#include "toolworker/host/launcher/caches.h"

#include <sys/stat.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/launcher/exposing.h"

/* Only what is public elsewhere: never a whole folder such as ~/.cargo, which has logins too. */
static const struct {
	const char *variable; /* that moves the folder, if any */
	const char *folder;   /* below the home */
	const char *parts;
} caches[] = {
	{ "CARGO_HOME", ".cargo", "{registry,git}" },
	{ "GOMODCACHE", "go/pkg/mod", "." },
	{ "GOPATH", "go", "pkg/{mod,sumdb}" },
	{ NULL, ".m2", "{repository,wrapper}" },
	{ "GRADLE_USER_HOME", ".gradle", "{caches/modules-2,wrapper,jdks}" },
	{ "npm_config_cache", ".npm", "{_cacache,_npx}" },
	{ "PIP_CACHE_DIR", ".cache/pip", "." },
	{ "UV_CACHE_DIR", ".cache/uv", "." },
	{ "XDG_CACHE_HOME", ".cache",
	  "{pip,uv,pypoetry,pre-commit,yarn,pnpm,node/corepack,node-gyp,deno,ms-playwright,Cypress,puppeteer,composer,coursier}" },
	{ NULL, "", "{.yarn/berry/cache,.bun/install/cache,.nuget/packages,.ivy2/cache}" },
};

bool moves_a_cache(const char *variable)
{
	for (size_t i = 0; i < G_N_ELEMENTS(caches); i++)
		if (text_equal(caches[i].variable, variable))
			return true;
	return false;
}

static void add(Plan *plan, const char *path, const char *target)
{
	g_autofree char *source = plan_resolve(plan, path);
	const struct exposure *listed = plan_exposure_of(plan, target);

	for (size_t i = 0; i < plan->caches->len; i++)
		if (text_equal(((struct exposure *)plan->caches->pdata[i])->target, target))
			return;
	/* What jail.read or jail.write names is as the user said. */
	if (!source || plan_is_personal(plan, source) || path_is_within(plan->top, source) ||
	    (listed && listed->flags & EXPOSE_FILES))
		return;

	struct exposure cache = { g_steal_pointer(&source), g_strdup(target), EXPOSE_OWN };

	g_ptr_array_add(plan->caches, g_memdup2(&cache, sizeof cache));
}

static dev_t device_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_dev : 0;
}

/* pnpm links from its store, so it keeps one on each file system. In the jail the workspace is a
 * mount of its own, where pnpm would start another, and then refuse the other side's node_modules.
 */
char *pnpm_store(const Plan *plan)
{
	if (device_of(plan->workspace) == device_of(plan->home))
		return g_getenv("PNPM_HOME")
		               ? g_build_filename(g_getenv("PNPM_HOME"), "store", NULL)
		               : g_build_filename(g_get_user_data_dir(), "pnpm/store", NULL);
	for (const char *end = plan->workspace; end; end = strchr(end + 1, '/')) {
		g_autofree char *store = g_strdup_printf(
			"%.*s/.pnpm-store", (int)(end - plan->workspace), plan->workspace);

		if (device_of(store) == device_of(plan->workspace))
			return g_steal_pointer(&store);
	}
	return NULL;
}

void tell_of_pnpm_store(Plan *plan)
{
	g_autofree char *store = pnpm_store(plan);

	if (store && g_file_test(store, G_FILE_TEST_IS_DIR) && !plan_lets_tools_write(plan, store))
		plan_tell(
			plan, "pnpm", "jail.write",
			plan_leave_out(
				plan,
				"Under Landlock alone pnpm cannot use the store %s, and refuses a node_modules made with it",
				store));
}

void plan_caches(Plan *plan)
{
	g_autofree char *store = pnpm_store(plan);

	for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
		const char *moved = caches[i].variable ? g_getenv(caches[i].variable) : NULL;
		g_autofree char *usual = g_canonicalize_filename(caches[i].folder, plan->home);
		g_autofree char *first = moved && *moved == '/'
		                                 ? g_strndup(moved, strcspn(moved, ":"))
		                                 : g_strdup(usual);
		g_autofree char *folder = g_canonicalize_filename(first, "/");
		g_auto(GStrv) parts = paths_matching(folder, caches[i].parts);

		for (char **part = parts; *part; part++) {
			g_autofree char *target = g_strconcat(usual, *part + strlen(folder), NULL);

			add(plan, *part, target);
		}
	}
	if (store && g_file_test(store, G_FILE_TEST_IS_DIR))
		add(plan, store, store);
}
