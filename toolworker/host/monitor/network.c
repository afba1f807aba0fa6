#include "toolworker/host/monitor/network.h"

#include "toolworker/host/monitor/calls.h"
#include "toolworker/shared/outcome.h"

void network_take_connection(void *link, json_t *id, json_t *params)
{
	struct session *session = session_of(link);
	Rpc *proxy = session->links[PROXY].rpc;
	const char *refusal = json_get_text(params, "refusal");
	json_t *record = session_record(session, "network");
	g_autoptr(GError) error = NULL;

	json_object_update_new(record, json_pack("{s:o*, s:s*, s:s}", "subject",
	                                         json_sprintf("%.255s:%" JSON_INTEGER_FORMAT,
	                                                      json_get_text(params, "host") ?: "",
	                                                      json_get_integer(params, "port")),
	                                         "address", json_get_text(params, "address"),
	                                         "outcome", refusal ? OUTCOME_DENIED : OUTCOME_OK));
	/* Programs tend to show a proxy's status and drop its explanation. */
	if (refusal) {
		g_autofree char *note =
			g_strdup_printf("[jail: %.500s. The user can add it.]", refusal);

		calls_note(session, note);
	}
	if (session_log(session, record, &error))
		rpc_reply(proxy, id, json_object());
	else
		rpc_refuse(proxy, id, RPC_INTERNAL_ERROR, "%s", error->message);
}
