/* One conversation's line to its model. */
#pragma once

#include "agentd/model/profile.h"
#include "agentd/model/reply.h"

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

/* Asks the server about the model, unless it has answered already. Fails only if there is then no
 * model to name. */
bool model_look_up(Model *model, GError **error);
const struct profile *model_profile(const Model *model);
/* The names that the server lists, as an array. */
json_t *model_names(Model *model, GError **error);
/* Takes another model of the same server. */
bool model_switch(Model *model, const char *name, GError **error);

/* Tries again after transient failures. Fails if the caller halts it. */
Reply *model_ask(Model *model, const struct request *request, GError **error);
