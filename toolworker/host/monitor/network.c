#include "toolworker/host/monitor/network.h"

#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/orders.h"
#include "toolworker/shared/outcome.h"

enum {
	MOST_NOTE_BYTES = 1000
};

/* Programs tend to show a proxy's status and drop its explanation. */
static void tell_running_calls(const struct session *session, const char *refusal)
{
	g_autofree char *note = g_strdup_printf("\n[jail: %.500s. The user can add it.]", refusal);

	for (size_t i = 0; i < session->calls->len; i++) {
		struct pending_call *call = session->calls->pdata[i];

		if (call->notes->len < MOST_NOTE_BYTES && !strstr(call->notes->str, note))
			g_string_append(call->notes, note);
	}
}

static void on_connection(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	const char *refusal = json_get_text(params, "refusal");
	json_int_t port = json_get_integer(params, "port");
	json_auto_t *record = record_new(session, "network");
	g_autoptr(GError) error = NULL;

	json_object_update_new(record,
	                       json_pack("{s:o*, s:s*, s:s}", "subject",
	                                 json_sprintf("%.255s:%" JSON_INTEGER_FORMAT,
	                                              json_get_text(params, "host") ?: "", port),
	                                 "address", json_get_text(params, "address"), "outcome",
	                                 refusal ? OUTCOME_DENIED : OUTCOME_OK));
	if (refusal)
		tell_running_calls(session, refusal);
	if (audit_write(session->log, record, &error))
		rpc_reply(session->proxy, id, json_object());
	else
		rpc_refuse(session->proxy, id, RPC_INTERNAL_ERROR, "%s", error->message);
}

/* Its port went with it, and only a new jail can open another. */
static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	struct session *session = owner;

	if (session->worker)
		rpc_notify(session->worker, "quit", NULL);
}

bool network_order_proxy(struct session *session, GError **error)
{
	static const struct rpc_method methods[] = { { "connection", on_connection }, { 0 } };
	static const struct rpc_service service = { methods, .closed = on_closed };
	int socket;

	return order_place(session->launcher, ORDER_PROXY, &socket, error) &&
	       (session->proxy = rpc_new(session->loop, socket, socket, &service, session, error));
}
