#include "toolworker/host/monitor/exec.h"

#include "common/meta.h"
#include "toolworker/shared/outcome.h"

enum {
	REPORT_BACKLOG = 4 << 20 /* records are not shown to a client that is this far behind */
};

/* A run is one turn, and unless the client has named one, a conversation. So its steps are shown
 * and undone together. */
json_t *exec_admit(struct session *session, json_t *request, GError **error)
{
	struct client *client = &session->client;
	json_t *arguments = NULL;
	char turn[LABEL_SIZE];

	if (client->leaving)
		failure(error, "the toolworker is stopping");
	else if (session->program)
		failure(error, "a program is running on this connection already");
	else
		arguments = exec_arguments(request, error);
	if (!arguments)
		return NULL;
	record_new_label(turn);
	client->conversation = client->conversation ?: g_strdup(turn);
	return json_pack("{s:s, s:o, s:{s:s}}", "name", exec_tool.name, "arguments", arguments,
	                 "_meta", META_TURN, turn);
}

/* The socket is made here, so that nothing that a client holds can reach the jail through us. */
bool exec_introduce(struct session *session, GError **error)
{
	struct link *jail = &session->links[JAIL];
	int pair[2];

	if (!link_open(jail, error))
		return false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");
	rpc_give_fd(jail->rpc, pair[0]);
	rpc_give_fd(session->client.rpc, pair[1]);
	rpc_notify(session->client.rpc, METHOD_EXEC_SOCKET, NULL);
	return true;
}

void exec_report(struct session *session, json_t *record)
{
	if (session->program && rpc_backlog(session->client.rpc) < REPORT_BACKLOG)
		rpc_notify(session->client.rpc, METHOD_EXEC_RECORD, json_incref(record));
}

void exec_take_step(void *link, json_t *params)
{
	struct session *session = session_of(link);
	json_t *record = session_record(session, "step");

	record_set_label(record, "call", json_get_text(params, "call"));
	record_set_label(record, "during", session->program);
	record_set_label(record, "subject", json_get_text(params, "changes"));
	json_object_set(record, "changes", json_object_get(params, "changes"));
	json_object_set_new(record, "outcome", json_string(OUTCOME_OK));
	session_log(session, record, NULL);
}
