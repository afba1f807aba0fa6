/* What a source of replies implements. To add one, write a file that defines a `struct provider`,
 * list it in settings.c, and add its name to the choices of model.provider. */
#pragma once

#include "agentd/model/model.h"

/* What a failed attempt has learned for the next. */
struct advice {
	int64_t wait_ms;
	unsigned quirks;
};

struct provider {
	const char *name;
	const char *default_model; /* null if the server must say */
	/* Reads what it needs into the settings. */
	bool (*prepare)(Settings *settings, GError **error);

	/* The state for one conversation. `profile` outlives it. */
	void *(*open)(const Settings *settings, const struct profile *profile,
	              struct caller *caller, GError **error);
	void (*close)(void *state);
	/* An array of what the server says of its models: of all, or at least of `name` unless that
	 * is null. Fails only if asking again may help. */
	json_t *(*list_models)(void *state, const char *name, GError **error);
	/* One attempt. */
	bool (*ask)(void *state, const struct request *request, Reply *reply, struct advice *advice,
	            GError **error);
};

extern const struct provider anthropic_provider, openai_provider, script_provider;
