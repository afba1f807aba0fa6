#include "toolworker/host/monitor/signatures.h"

#include "common/text.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/consent.h"
#include "toolworker/host/monitor/grants.h"
#include "toolworker/shared/outcome.h"

#define PLAIN G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "@.:/+-_"

/* A person will read it, so the jail gets one word and no sentence. */
static char *word_of(json_t *params, const char *name, const char *allowed)
{
	return g_strcanon(g_strdup_printf("%.64s", json_get_text(params, name) ?: ""), allowed,
	                  '?');
}

static char *subject_of(json_t *params)
{
	bool is_login = json_object_get(params, "user");
	g_autofree char *purpose = word_of(params, is_login ? "user" : "namespace", PLAIN);
	g_autofree char *key = word_of(params, "key", PLAIN);

	return g_strdup_printf("%s '%s' with the ssh key %s", is_login ? "log in as" : "sign for",
	                       purpose, key);
}

static void conclude(struct session *session, json_t *id, json_t *params, const char *refusal)
{
	Rpc *proxy = session->links[PROXY].rpc;
	g_autofree char *subject = subject_of(params);
	g_autofree char *note =
		refusal ? g_strdup_printf("[jail: A command may not %s: %s.]", subject, refusal)
			: NULL;
	json_t *record = session_record(session, "signature");
	g_autoptr(GError) error = NULL;

	json_object_update_new(record, json_pack("{s:s, s:s}", "subject", subject, "outcome",
	                                         refusal ? OUTCOME_DENIED : OUTCOME_OK));
	if (note)
		calls_note(session, note);
	if (session_log(session, record, &error) && !refusal)
		rpc_reply(proxy, id, json_object());
	else
		rpc_refuse(proxy, id, RPC_REFUSED, "%s", refusal ?: error->message);
}

void signatures_take_request(void *link, json_t *id, json_t *params)
{
	struct session *session = session_of(link);
	g_autofree char *subject = subject_of(params);
	g_autofree char *comment = word_of(params, "comment", PLAIN " ");
	g_autofree char *message = g_strdup_printf("Let a command %s (%s)?", subject, comment);

	if (text_equal(session->settings->config->network.ssh_agent, "allow") ||
	    entries_hold(session->network.signing, subject))
		conclude(session, id, params, NULL);
	else
		consent_seek(session, id, params,
		             &(struct wish){ subject, message, .is_signature = true }, conclude);
}
