#include "toolworker/host/launcher/omissions.h"

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/host/launcher/exposing.h"

enum {
	MOST_LINKS_TOLD = 20
};

/* Programs look for these in every folder above their own. */
static const struct {
	const char *files, *programs;
} inherited[] = {
	{ "go.{work,mod}", "go" },
	{ "{Cargo.toml,.cargo/config{,.toml},rust-toolchain{,.toml},{.,}rustfmt.toml}", "cargo" },
	{ "{package.json,pnpm-workspace.yaml,.npmrc,.nvmrc,.yarnrc.yml}",
	  "node npm npx pnpm yarn" },
	{ "{pyproject.toml,uv.toml,.python-version,{.,}ruff.toml}", "uv python ruff" },
	{ "{pom.xml,.mvn,settings.gradle{,.kts}}", "mvn gradle gradlew" },
	{ "{.editorconfig,.prettierrc*,.clang-format}", "prettier npm pnpm yarn clang-format" },
};

static void tell_of_settings_in(Plan *plan, const char *folder)
{
	for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++) {
		g_auto(GStrv) found = paths_matching(folder, inherited[i].files);

		for (char **path = found; *path; path++)
			if (!plan_shows(plan, *path))
				plan_tell(
					plan, inherited[i].programs, "jail.read",
					plan_leave_out(
						plan,
						"The jail does not show %s, which applies to the workspace outside",
						*path));
	}
}

/* `words` are those of a command that the links matter to, or null for each link's own name. */
static void tell_of_links_in(Plan *plan, const char *folder, const char *words)
{
	g_autoptr(DIR) listing = opendir(folder);
	int told = 0;

	for (struct dirent *entry;
	     listing && told < MOST_LINKS_TOLD && (entry = readdir(listing));) {
		g_autofree char *link = g_build_filename(folder, entry->d_name, NULL);
		g_autofree char *text = entry->d_type == DT_REG || entry->d_type == DT_DIR
		                                ? NULL
		                                : link_target(AT_FDCWD, link);
		g_autofree char *target = text ? g_canonicalize_filename(text, folder) : NULL;

		if (!target || plan_shows(plan, target) || path_is_within(target, "/dev"))
			continue;
		plan_tell(plan, words ?: entry->d_name, "jail.read",
		          plan_leave_out(plan, "%s is a link to %s, which the jail does not show",
		                         link, target));
		told++;
	}
}

void tell_omissions(Plan *plan)
{
	g_autofree char *above = g_strdup(plan->top);
	g_autofree char *dot_git = g_build_filename(plan->top, ".git", NULL);
	g_autofree char *hooks = g_build_filename(plan->repository ?: dot_git, "hooks", NULL);

	/* The settings in the home itself are carried over. */
	for (char *end; (end = strrchr(above, '/')) > above;) {
		*end = '\0';
		if (!plan_is_personal(plan, above))
			tell_of_settings_in(plan, above);
	}
	tell_of_links_in(plan, plan->workspace, NULL);
	tell_of_links_in(plan, hooks, GIT_WRITES);
}
