#include "toolworker/host/launcher/loading.h"

#include <sys/statvfs.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/host/launcher/planning.h"
#include "toolworker/host/launcher/scripts.h"
#include "toolworker/jailed/worker/worker.h"
#include "toolworker/shared/exec.h"
#include "toolworker/shared/mcp.h"

static Policy *load_policy(const Config *config, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (const char *const *folder = config->folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, "policy.conf", NULL);

		if (file_may_exist(path))
			g_strv_builder_add(builder, path);
	}
	g_strv_builder_addv(builder, (const char **)WORDS(config->policy.file));

	g_auto(GStrv) files = g_strv_builder_end(builder);

	return policy_load((const char *const *)files, error);
}

static bool check_writable(const Config *config, GError **error)
{
	struct statvfs status;

	for (const char *const *path = config->jail.write; *path; path++)
		if (statvfs(*path, &status) == 0 && status.f_flag & ST_RDONLY)
			return failure(
				error,
				"jail.write: %s is read-only to the toolworker itself. Under "
				"systemd, add it to the unit's ReadWritePaths= and restart",
				*path);
	return true;
}

static Plan *load_plan(const struct arguments *arguments, const Config *config, GError **error)
{
	const char *private_paths[3] = { 0 }, **next = private_paths;

	if (arguments->socket && arguments->socket[0] != '@')
		*next++ = arguments->socket;
	*next = arguments->options.config_file;
	return check_writable(config, error)
	               ? plan_new(config, arguments->workspace, private_paths, error)
	               : NULL;
}

static bool register_tools(Settings *settings, const struct arguments *arguments, GError **error)
{
	Catalogue *catalogue = settings->catalogue = catalogue_new();

	if (settings->config->tools.timeout == 0)
		return failure(error, "tools.timeout must be at least 1");
	settings->scripts = scripts_load(settings->config->tools.dir, error);
	if (!settings->scripts || !catalogue_add_many(catalogue, builtin_tools, error) ||
	    !catalogue_add_many(catalogue, arguments->tools, error) ||
	    !scripts_register(settings->scripts, catalogue, error))
		return false;

	g_autofree const char **names = catalogue_names(catalogue);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, names);
	g_strv_builder_add(builder, exec_tool.name);

	g_auto(GStrv) judged = g_strv_builder_end(builder);

	return policy_check_tools(settings->policy, (const char *const *)judged, error) &&
	       mcp_check_config(settings->config, error);
}

Settings *settings_load(const struct arguments *arguments, GError **error)
{
	g_autoptr(Settings) settings = g_rc_box_new0(Settings);
	Config *config = settings->config = config_load(&arguments->options, error);

	if (!config || !(settings->policy = load_policy(config, error)) ||
	    (arguments->workspace && !(settings->plan = load_plan(arguments, config, error))) ||
	    !register_tools(settings, arguments, error))
		return NULL;
	settings->audit_dir = g_build_filename(config->state_dir, "audit", NULL);
	return g_steal_pointer(&settings);
}

Settings *settings_ref(Settings *settings)
{
	return g_rc_box_acquire(settings);
}

static void release(void *data)
{
	Settings *settings = data;

	g_clear_pointer(&settings->catalogue, catalogue_free);
	g_clear_pointer(&settings->scripts, g_ptr_array_unref);
	g_clear_pointer(&settings->plan, plan_free);
	g_clear_pointer(&settings->policy, policy_free);
	g_clear_pointer(&settings->config, config_free);
	g_free(settings->audit_dir);
}

void settings_unref(Settings *settings)
{
	g_rc_box_release_full(settings, release);
}
