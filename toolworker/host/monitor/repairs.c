#include "toolworker/host/monitor/repairs.h"

#include "common/meta.h"
#include "toolworker/host/monitor/session.h"
#include "toolworker/shared/outcome.h"

static void record_guard(struct session *session, json_t *members)
{
	json_t *record = session_record(session, "guard");

	json_object_update_new(record, members);
	session_log(session, record, NULL);
}

void repairs_take(void *link, json_t *params)
{
	struct session *session = session_of(link);
	const char *call = json_get_text(params, "call") ?: "";
	const char *paths = json_get_text(params, "put_back") ?: "";

	record_guard(session, json_pack("{s:s, s:s, s:s}", "call", call, "outcome", OUTCOME_DENIED,
	                                "put_back", paths));
	session_note(session, REPAIR_NOTE, "A background job, or the user while one ran,", paths,
	             call);
	if (session->client.initialized && !session->client.leaving)
		rpc_notify(session->client.rpc, METHOD_PUT_BACK,
		           json_pack("{s:s, s:s}", "call", call, "put_back", paths));
}

void repairs_take_doubt(void *link, json_t *params)
{
	record_guard(session_of(link), json_pack("{s:s, s:s*}", "outcome", OUTCOME_ERROR,
	                                         "in_doubt", json_get_text(params, "text")));
}
