#include "toolworker/host/monitor/queries.h"

#include "toolworker/host/log_reader/records.h"
#include "toolworker/host/log_reader/verify.h"

static void answer(struct session *session, json_t *id, json_t *result, const GError *error)
{
	if (result)
		rpc_reply(session->client, id, result);
	else
		rpc_refuse(session->client, id, RPC_INTERNAL_ERROR, "%s", error->message);
}

/* An auditor need not be allowed to run tools. */
static bool admits_reader(struct session *session, json_t *id)
{
	return session->person.may_audit || session_admits(session, id);
}

void query_audit(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	g_autoptr(GError) error = NULL;

	if (!admits_reader(session, id))
		return;

	json_t *page = audit_page(audit_folder(session->log), json_get_text(params, "cursor"),
	                          session->person.may_audit ? NULL : &session->person.uid, &error);

	answer(session, id, page, error);
}

void query_audit_verify(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	struct link witness = { json_get_integer(params, "seq") };
	g_autoptr(GError) error = NULL;

	if (!admits_reader(session, id))
		return;
	g_strlcpy(witness.hash, json_get_text(params, "hash") ?: "", sizeof witness.hash);

	json_t *verdict = audit_verify(audit_folder(session->log), &witness, &error);

	if (verdict) /* where to look for a witness */
		json_object_update_new(verdict,
		                       json_pack("{s:o, s:I}", "log",
		                                 json_from_text(session->settings->audit_dir),
		                                 "writer", (json_int_t)geteuid()));
	answer(session, id, verdict, error);
}

void query_policy(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	const Settings *settings = session->settings;
	const Plan *plan = settings->plan;
	const char *command = json_get_text(params, "command");

	if (!plan)
		return (void)session_admits(session, id); /* which says why not */
	if (!admits_reader(session, id))
		return;
	if (!command)
		return rpc_refuse(session->client, id, RPC_INVALID_PARAMS,
		                  "command must be a string without NUL");

	auto_ruling struct ruling ruling =
		policy_judge(settings->policy, "bash", command,
	                     &(struct place){ plan->workspace, plan->workspace, plan->home });

	rpc_reply(session->client, id,
	          json_pack("{s:s, s:s*, s:s*, s:o*}", "verdict", verdict_name(ruling.verdict),
	                    "rule", ruling.rule, "reason",
	                    ruling.rule ? policy_reason(settings->policy, ruling.rule) : NULL,
	                    "detail", json_from_text(ruling.detail)));
}
