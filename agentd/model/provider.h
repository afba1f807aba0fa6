/* What a source of replies implements. To add one, write a file that defines a `struct provider`,
 * list it in settings.c, and add its name to the choices of model.provider. */
#pragma once

#include "agentd/model/model.h"

struct provider {
	const char *name;
	/* Reads what it needs into the settings. */
	bool (*prepare)(Settings *settings, GError **error);

	/* The state for one conversation. */
	void *(*open)(const Settings *settings, struct caller *caller, GError **error);
	void (*close)(void *state);
	/* One attempt. May set `retry_ms`, when it fails, to how long to wait before the next. */
	bool (*ask)(void *state, const struct request *request, Reply *reply, int64_t *retry_ms,
	            GError **error);

	const struct dialect *dialect; /* for those that api.h implements */
};

extern const struct provider anthropic_provider, openai_provider, script_provider;
