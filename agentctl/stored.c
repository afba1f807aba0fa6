#include "agentctl/stored.h"

json_t *stored_list(Link *agent, const char *workspace, GError **error)
{
	json_auto_t *all = json_array();
	json_auto_t *cursor = NULL;

	do {
		json_t *params = json_pack("{s:o*, s:o*}", "cwd", json_from_text(workspace),
		                           "cursor", g_steal_pointer(&cursor));
		json_auto_t *page = link_call(agent, "session/list", params, NULL, error);

		if (!page)
			return NULL;
		json_array_extend(all, json_object_get(page, "sessions"));
		cursor = json_from_text(json_get_text(page, "nextCursor"));
	} while (cursor);
	return g_steal_pointer(&all);
}

json_t *stored_find(Link *agent, const char *prefix, GError **error)
{
	json_auto_t *all = stored_list(agent, NULL, error);
	json_t *found = NULL, *session;
	size_t i, count = 0;

	json_array_foreach (all, i, session)
		if (*prefix &&
		    g_str_has_prefix(json_get_text(session, "sessionId") ?: "", prefix)) {
			found = session;
			count++;
		}
	if (count == 1)
		return json_incref(found);
	if (count > 1)
		failure(error, "%zu conversations have ids that begin '%s'", count, prefix);
	else if (all)
		failure(error, "there is no conversation '%s'; `agentctl sessions` lists them",
		        prefix);
	return NULL;
}
