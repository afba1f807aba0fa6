#include "agentd/model/profile.h"

#include "common/text.h"

enum {
	ASSUMED_WINDOW = 200000, /* if it is less, a refusal starts the summary */
	ASSUMED_REPLY = 32000,
	LONGEST_REPLY = 64000, /* as Anthropic advises, since thinking is paid from it */
	SMALLEST_FIGURE = 256,
};

/* A server with one model, such as llama.cpp, serves it under any name. */
static const json_t *find_model(const json_t *models, const char *name)
{
	json_t *model;
	size_t i;

	json_array_foreach (models, i, model)
		if (name && text_equal(json_get_text(model, "id"), name))
			return model;
	return json_array_size(models) == 1 ? json_array_get(models, 0) : NULL;
}

/* `path` is members' names, joined by dots. */
static const json_t *follow(const json_t *value, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ".", -1);

	for (char **name = names; *name; name++)
		value = json_object_get(value, *name);
	return value;
}

/* The first that is there and believable, or 0. */
static int64_t figure(const json_t *model, const char *const *paths)
{
	for (; *paths; paths++) {
		json_int_t value = json_integer_value(follow(model, *paths));

		if (value >= SMALLEST_FIGURE && value <= INT32_MAX)
			return value;
	}
	return 0;
}

void profile_update(struct profile *profile, const Config *config, const json_t *models)
{
	const json_t *model = find_model(models, profile->name);
	/* As Anthropic, llama.cpp, vLLM, OpenRouter, Groq and Mistral spell them. */
	int64_t window =
		figure(model, WORDS("max_input_tokens", "meta.n_ctx", "max_model_len",
	                            "context_length", "context_window", "max_context_length"));
	int64_t longest = figure(model, WORDS("max_tokens", "top_provider.max_completion_tokens",
	                                      "max_completion_tokens"));

	if (!profile->name)
		profile->name = g_strdup(json_get_text(model, "id"));
	profile->window = config->model.context_tokens ?: window ?: ASSUMED_WINDOW;
	profile->window_is_assumed = !config->model.context_tokens && !window;

	int64_t fitting =
		MAX(MIN(MIN(longest ?: ASSUMED_REPLY, LONGEST_REPLY), profile->window / 4), 1);

	profile->max_tokens = config->model.max_tokens ?: longest ? fitting : 0;
	profile->reserve = profile->max_tokens && profile->max_tokens < profile->window
	                           ? profile->max_tokens
	                           : fitting;
	profile->adaptive_thinking =
		text_equal(config->anthropic.thinking, "auto")
			? json_is_true(
				  follow(model, "capabilities.thinking.types.adaptive.supported"))
			: text_equal(config->anthropic.thinking, "adaptive");
	profile->revision++;
}
