#include "agentd/model/model.h"

#include "agentd/model/endpoint.h"
#include "agentd/model/provider.h"
#include "common/text.h"

enum {
	FIRST_DELAY_MS = 500,
	DOUBLINGS = 4,
	NAMES_IN_AN_ERROR = 8,
	LONGEST_WAIT_MS = 10 * 60 * 1000, /* past this, a person should decide */
};

struct Model {
	const Settings *settings;
	struct caller *caller;
	void *state;
	struct profile profile;
	bool looked_up;
};

bool model_switch(Model *model, const char *name, GError **error)
{
	const Settings *settings = model->settings;

	if (name && g_str_has_prefix(name, "claude-") && settings->base_url &&
	    endpoint_is_at(settings, "openai.com"))
		return failure(
			error,
			"%s is not one of OpenAI's models; see model.name and model.provider",
			name);
	g_free(model->profile.name);
	model->profile = (struct profile){ g_strdup(name), .revision = model->profile.revision };
	profile_update(&model->profile, settings->config, NULL);
	model->looked_up = false;
	return true;
}

Model *model_new(const Settings *settings, struct caller *caller, GError **error)
{
	const struct provider *provider = settings->provider;
	Model *model = g_new(Model, 1);

	*model = (Model){ settings, caller };
	if (model_switch(model, settings->config->model.name ?: provider->default_model, error))
		model->state = provider->open(settings, &model->profile, caller, error);
	if (!model->state)
		g_clear_pointer(&model, model_free);
	return model;
}

void model_free(Model *model)
{
	g_clear_pointer(&model->state, model->settings->provider->close);
	g_free(model->profile.name);
	g_free(model);
}

const struct profile *model_profile(const Model *model)
{
	return &model->profile;
}

static json_t *names_of(const json_t *models)
{
	json_t *names = json_array(), *model;
	size_t i;

	json_array_foreach (models, i, model)
		json_array_append_new(names, json_from_text(json_get_text(model, "id")));
	return names;
}

json_t *model_names(Model *model, GError **error)
{
	json_auto_t *models = model->settings->provider->list_models(model->state, NULL, error);

	return models ? names_of(models) : NULL;
}

static bool ask_for_a_name(const json_t *models, GError **error)
{
	g_autoptr(GString) some = g_string_new(NULL);
	json_auto_t *names = names_of(models);

	for (size_t i = 0; i < MIN(json_array_size(names), NAMES_IN_AN_ERROR); i++)
		g_string_append_printf(some, "%s%.80s", i ? ", " : "; the server has ",
		                       json_as_text(json_array_get(names, i)));
	return failure(error, "name a model, with --model or model.name%s%s", some->str,
	               json_array_size(names) > NAMES_IN_AN_ERROR ? " and more" : "");
}

bool model_look_up(Model *model, GError **error)
{
	struct profile *profile = &model->profile;

	if (model->looked_up)
		return true;

	/* With a name, the request itself will say what is wrong with the server. */
	json_auto_t *models = model->settings->provider->list_models(model->state, profile->name,
	                                                             profile->name ? NULL : error);

	if (!models)
		return profile->name;
	profile_update(profile, model->settings->config, models);
	model->looked_up = profile->name;
	return profile->name || ask_for_a_name(models, error);
}

/* Varied, so that conversations that failed together do not return together. */
static int64_t backoff_ms(int64_t failures)
{
	return (FIRST_DELAY_MS << MIN(failures, DOUBLINGS)) * g_random_double_range(0.75, 1);
}

static bool wait_to_retry(Model *model, const GError *why, int64_t failures, int64_t delay_ms)
{
	int64_t retries = model->settings->config->model.retries;

	if (!g_error_matches(why, MODEL_ERROR, MODEL_TRANSIENT) || failures >= retries ||
	    delay_ms > LONGEST_WAIT_MS || model->caller->halt)
		return false;
	caller_notice(model->caller, "Trying again in %.1f s (%" PRId64 " of %" PRId64 "): %s",
	              (double)delay_ms / 1000, failures + 1, retries, why->message);
	return caller_sleep(model->caller, delay_ms);
}

Reply *model_ask(Model *model, const struct request *request, GError **error)
{
	for (int64_t failures = 0;;) {
		g_autoptr(Reply) reply = reply_new(request->quiet ? NULL : model->caller);
		g_autoptr(GError) why = NULL;
		struct advice advice = { backoff_ms(failures) };

		if (model->settings->provider->ask(model->state, request, reply, &advice, &why)) {
			reply_finish(reply);
			return g_steal_pointer(&reply);
		}
		if (advice.quirks & ~model->profile.quirks) {
			model->profile.quirks |= advice.quirks;
			model->profile.revision++;
		} else if (!wait_to_retry(model, why, failures++, advice.wait_ms)) {
			g_propagate_error(error, g_steal_pointer(&why));
			return NULL;
		}
	}
}
