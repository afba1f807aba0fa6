/* One conversation's line to its model. */
#pragma once

#include "agentd/model/reply.h"
#include "agentd/settings.h"

struct request {
	const char *system;
	json_t *tools; /* as MCP lists them; may be null */
	/* They alternate in role. While this is the same array as last time, `system`, `tools` and
	 * all that were then before its last message must be the same too: they are not read again.
	 */
	json_t *messages;
	bool quiet; /* the client is not to hear the reply */
};

typedef struct Model Model;

Model *model_new(const Settings *settings, struct caller *caller, GError **error);
void model_free(Model *model);

/* Tries again after transient failures. Fails if the caller halts it. */
Reply *model_ask(Model *model, const struct request *request, GError **error);
