#include "agentctl/broadcast.h"

#include "agentctl/connect.h"
#include "agentctl/toolbox.h"
#include "common/meta_status.h"
#include "common/text.h"

/* Takes over `result`. */
static json_t *answer(const char *workspace, json_t *result, const GError *error)
{
	json_t *whole = json_pack("{s:o*, s:b, s:o*}", "workspace", json_from_text(workspace), "up",
	                          result != NULL, "problem",
	                          result ? NULL : json_from_text(error->message));

	json_object_update_new(whole, result);
	return whole;
}

/* Takes over `result`. */
static json_t *only_answer(json_t *result)
{
	return result ? json_pack("{s:[o]}", "workspaces", answer(NULL, result, NULL)) : NULL;
}

static json_t *ask_one(const struct cli *cli, const char *method, json_t *params, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	return toolbox ? only_answer(toolbox_request(toolbox, method, json_incref(params), error))
	               : NULL;
}

static json_t *ask_all(const struct cli *cli, const Link *agent, const char *method, json_t *params,
                       GError **error)
{
	g_autoptr(GArray) all = discover_workspaces(cli, agent, NULL);
	json_auto_t *answers = json_array();

	for (unsigned i = 0; i < all->len; i++) {
		const struct served *served = &g_array_index(all, struct served, i);
		g_autoptr(GError) why = served->down ? g_error_copy(served->down) : NULL;

		if (!why && !served->may_use && !served->may_audit)
			continue;

		g_autoptr(Link) link = why ? NULL : connect_link(served->address, &why);
		json_t *result =
			link ? link_call(link, method, json_incref(params), NULL, &why) : NULL;

		json_array_append_new(answers,
		                      answer(served->workspace ?: served->address, result, why));
	}
	if (json_array_size(answers) == 0) /* the usual way says why */
		return ask_one(cli, method, params, error);
	return json_pack("{s:O}", "workspaces", answers);
}

json_t *broadcast(struct cli *cli, const char *method, json_t *params, bool usage, GError **error)
{
	json_auto_t *owned = params;

	if (cli->remote)
		return ask_one(cli, method, owned, error);
	if (!cli->socket && access(SYSTEM_SOCKET, F_OK) < 0) {
		misuse(error,
		       "there is no service here, and private daemons end with their agentctl; "
		       "name a running daemon with --socket or --remote");
		return NULL;
	}
	cli->socket = cli->socket ?: g_strdup(SYSTEM_SOCKET);

	g_autoptr(Link) link = connect_either(cli, error);

	if (!link)
		return NULL;
	if (!link->greeting) /* a toolworker: asked on a second connection, it would list this one
	                      */
		return only_answer(link_call(link, method, json_incref(owned), NULL, error));

	json_auto_t *answers = cli->workspace_named ? ask_one(cli, method, owned, error)
	                                            : ask_all(cli, link, method, owned, error);

	if (answers && usage &&
	    json_object_update_new(answers, link_call(link, ACP_USAGE, NULL, NULL, error)) < 0)
		return NULL;
	return json_incref(answers);
}

bool broadcast_report(const json_t *answers)
{
	bool all_up = true;
	json_t *each;
	size_t i;

	json_array_foreach (json_object_get(answers, "workspaces"), i, each) {
		const char *name = json_get_text(each, "workspace") ?: "the workspace";
		json_int_t silent = json_get_integer(each, "silent");

		if (json_get_text(each, "problem")) {
			report("%s is down: %s", name, json_get_text(each, "problem"));
			all_up = false;
		}
		if (silent > 0)
			report("%lld connection%s to %s did not answer in time", silent,
			       plural(silent), name);
	}
	return all_up;
}
