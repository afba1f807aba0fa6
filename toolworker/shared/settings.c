#include "toolworker/shared/settings.h"

#include "common/files.h"
#include "common/text.h"
#include "toolworker/jailed/scripts/scripts.h"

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

static Plan *load_plan(const struct invocation *invocation, const Config *config, GError **error)
{
	const char *private_paths[3] = { 0 }, **next = private_paths;

	if (invocation->socket && invocation->socket[0] != '@')
		*next++ = invocation->socket;
	*next = invocation->options.config_file;
	return plan_new(config, invocation->workspace, private_paths, error);
}

static bool register_tools(Settings *settings, const struct invocation *invocation, GError **error)
{
	Dispatcher *dispatcher = settings->dispatcher = dispatcher_new();

	if (settings->config->tools.timeout == 0)
		return failure(error, "tools.timeout must be at least 1");
	settings->scripts = scripts_load(settings->config->tools.dir, error);
	if (!settings->scripts ||
	    !dispatcher_register_defaults(dispatcher,
	                                  settings->plan ? settings->plan->tasks_dir : "", error) ||
	    !dispatcher_register_many(dispatcher, invocation->tools, error) ||
	    !scripts_register(settings->scripts, dispatcher, error))
		return false;
	dispatcher_definitions(dispatcher);
	return true;
}

Settings *settings_load(const struct invocation *invocation, GError **error)
{
	g_autoptr(Settings) settings = g_rc_box_new0(Settings);
	Config *config = settings->config = config_load(&invocation->options, error);

	if (!config || !(settings->policy = load_policy(config, error)) ||
	    (invocation->workspace && !(settings->plan = load_plan(invocation, config, error))) ||
	    !register_tools(settings, invocation, error))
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

	g_clear_pointer(&settings->dispatcher, dispatcher_free);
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
