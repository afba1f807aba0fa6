#include "tests/support/checkpoints.h"

const char *tree_of(Scratch *scratch)
{
	return host_shell(scratch, "{ find . -mindepth 1 ! -name 'mine*' -printf '%p %y %m %l\\0'\n"
	                           "  find . -type f ! -name 'mine*' -exec sha256sum -z {} +\n"
	                           "} | sort -z | tr '\\0' '\\n'");
}

const char *request(Client *client, const char *method, const char *params)
{
	g_autofree char *json = g_strdelimit(g_strdup(params), "'", '"');
	g_autoptr(GError) error = NULL;
	json_auto_t *result = rpc_call(client->rpc, method, json_loads(json, 0, NULL), &error);

	return result ? until_teardown(json_dumps(result, JSON_COMPACT))
	              : format("refused: %s", error->message);
}

const char *call_name(const Result *result)
{
	return json_get_text(json_object_get(result->json, "_meta"), "agentd/call");
}

const char *store_path(Scratch *scratch)
{
	return host_shell(scratch, format("printf %%s '%s'/undo/*.sqlite", scratch->state));
}
