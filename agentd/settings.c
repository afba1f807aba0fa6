#include "agentd/settings.h"

#include <dirent.h>

#include "agentd/model/provider.h"
#include "common/text.h"

static const struct provider *const providers[] = {
	&anthropic_provider,
	&openai_provider,
	&script_provider,
};

static const struct provider *find_provider(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
		if (text_equal(providers[i]->name, name))
			return providers[i];
	g_assert_not_reached();
}

static char **all_workers(char **given, const Config *config)
{
	g_autoptr(GStrvBuilder) workers = g_strv_builder_new();

	if (given)
		g_strv_builder_addv(workers, (const char **)given);
	g_strv_builder_addv(workers, (const char **)config->agent.workers);
	return g_strv_builder_end(workers);
}

static bool check_limits(const Config *config, GError **error)
{
#define NAMED(key) \
	{ \
#key, config->key \
	}
	const struct {
		const char *name;
		int64_t value;
	} limits[] = {
		NAMED(model.timeout),
		NAMED(agent.max_steps),
		NAMED(agent.max_turn_tokens),
		NAMED(agent.connections_per_user),
		NAMED(agent.conversations_per_user),
		NAMED(agent.history_per_user),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
		if (limits[i].value == 0)
			return failure(error, "%s must be 1 or more", limits[i].name);

	int64_t reply = config->model.max_tokens;
	int64_t window = config->model.context_tokens;

	return !window || reply < window ||
	       failure(error,
	               "model.max_tokens must be less than model.context_tokens, but they are %" PRId64
	               " and %" PRId64,
	               reply, window);
}

Settings *settings_load(const struct options *options, char **workers, GError **error)
{
	g_autoptr(Settings) settings = g_atomic_rc_box_new0(Settings);

	settings->config = config_load(options, error);
	if (!settings->config || !check_limits(settings->config, error))
		return NULL;
	settings->workers = all_workers(workers, settings->config);
	settings->ca_file =
		settings->config->model.ca_file ?: text_from_environment("SSL_CERT_FILE");
	settings->provider = find_provider(settings->config->model.provider);
	return settings->provider->prepare(settings, error) ? g_steal_pointer(&settings) : NULL;
}

static int names_a_socket(const struct dirent *entry)
{
	return g_str_has_suffix(entry->d_name, ".sock");
}

char **settings_workers(const Settings *settings)
{
	GPtrArray *addresses = g_ptr_array_new();

	for (char **worker = settings->workers; *worker; worker++) {
		g_autofree struct dirent **entries = NULL;
		int count = scandir(*worker, &entries, names_a_socket, alphasort);

		if (count < 0)
			g_ptr_array_add(addresses, g_strdup(*worker));
		for (int i = 0; i < count; i++) {
			g_autofree struct dirent *entry = entries[i];

			g_ptr_array_add(addresses, g_build_filename(*worker, entry->d_name, NULL));
		}
	}
	g_ptr_array_add(addresses, NULL);
	return (char **)g_ptr_array_free(addresses, false);
}

Settings *settings_ref(Settings *settings)
{
	return g_atomic_rc_box_acquire(settings);
}

static void release(void *data)
{
	Settings *settings = data;

	g_clear_pointer(&settings->config, config_free);
	g_strfreev(settings->workers);
	g_clear_pointer(&settings->base_url, g_uri_unref);
	g_strfreev(settings->headers);
	g_free(settings->public_url);
	g_free(settings->key);
	g_free(settings->key_source);
	g_free(settings->key_problem);
	json_decref(settings->script);
}

void settings_unref(Settings *settings)
{
	g_atomic_rc_box_release_full(settings, release);
}
