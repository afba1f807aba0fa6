#include "toolworker/host/monitor/status.h"

#include "common/meta_status.h"
#include "common/text.h"
#include "toolworker/host/monitor/calls.h"

struct inquiry {
	struct session *session;
	Rpc *collector;
};

static bool is_set(const json_t *params, const char *key)
{
	return json_is_true(json_object_get(params, key));
}

static bool is_askers(const struct session *session, const json_t *params)
{
	return is_set(params, "everyone") ||
	       json_get_integer(params, "asker_uid") == session->client.person.uid;
}

static json_t *describe(struct session *session)
{
	const struct client *client = &session->client;

	return json_pack("{s:s, s:I, s:o, s:i, s:s*, s:I, s:o, s:o}", "id", session->name, "uid",
	                 (json_int_t)client->person.uid, "user",
	                 json_from_text(client->person.name), "pid", client->peer.pid,
	                 "conversation", client->conversation, "age_ms",
	                 (json_int_t)(g_get_monotonic_time() - session->began) / 1000, "calls",
	                 calls_describe(session), "jobs", calls_describe_jobs(session));
}

static void on_status(void *owner, json_t *id, json_t *params)
{
	const struct inquiry *inquiry = owner;

	rpc_reply(
		inquiry->collector, id,
		json_pack("{s:[o*]}", "found",
	                  is_askers(inquiry->session, params) ? describe(inquiry->session) : NULL));
}

/* What it stopped, if anything. */
static const char *stop(struct session *session, const json_t *params, const char **id)
{
	const struct person *person = &session->client.person;
	const char *user = json_get_text(params, "user");
	g_autofree char *uid = g_strdup_printf("%u", person->uid);
	g_autofree char *reason = g_strconcat("stopped by ", json_get_text(params, "asker"), NULL);

	*id = json_get_text(params, "id") ?: session->name;
	if (!is_askers(session, params) ||
	    (user && !text_equal(user, person->name) && !text_equal(user, uid)))
		return NULL;
	if (!text_equal(*id, session->name))
		return calls_stop(session, *id, reason);
	session_stop(session, reason);
	return "connection";
}

static void on_stop(void *owner, json_t *id, json_t *params)
{
	const struct inquiry *inquiry = owner;
	const char *stopped, *kind = stop(inquiry->session, params, &stopped);

	rpc_reply(inquiry->collector, id,
	          json_pack("{s:[o*]}", "found",
	                    kind ? json_pack("{s:s, s:s, s:o}", "id", stopped, "kind", kind, "user",
	                                     json_from_text(inquiry->session->client.person.name))
	                         : NULL));
}

static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	g_autofree struct inquiry *inquiry = owner;

	rpc_free(inquiry->collector);
}

void status_serve_collector(struct session *session, int socket)
{
	static const struct rpc_method methods[] = {
		{ METHOD_STATUS, on_status },
		{ METHOD_STOP, on_stop },
		{ 0 },
	};
	static const struct rpc_service service = { methods, .closed = on_closed };
	struct inquiry *inquiry = g_new(struct inquiry, 1);

	inquiry->session = session;
	if (!(inquiry->collector = rpc_new(session->loop, socket, socket, &service, inquiry, NULL)))
		g_free(inquiry);
}

/* Takes over `result`. The collector knows only the connections of its own time, so it goes. */
static void finish(struct session *session, const struct request *request, json_t *result,
                   const GError *error)
{
	if (error)
		rpc_refuse(session->client.rpc, request->id, error->code, "%s", error->message);
	else
		rpc_reply(session->client.rpc, request->id, json_incref(result));
	json_decref(result);
	link_close(&session->links[COLLECTOR]);
}

static void finish_query(struct session *session, const struct request *request, json_t *result,
                         const GError *error)
{
	finish(session, request,
	       json_pack("{s:o, s:s, s:I, s:O, s:O}", "workspace",
	                 json_from_text(session->settings->plan->workspace), "version",
	                 AGENTD_VERSION, "state_free", (json_int_t)audit_free_bytes(session->log),
	                 "connections", json_object_get(result, "found"), "silent",
	                 json_object_get(result, "silent")),
	       error);
}

static void finish_stop(struct session *session, const struct request *request, json_t *result,
                        const GError *error)
{
	finish(session, request,
	       json_pack("{s:O, s:O}", "stopped", json_object_get(result, "found"), "silent",
	                 json_object_get(result, "silent")),
	       error);
}

/* Takes over `params`, and adds who asks. */
static void ask_others(struct session *session, const char *method, json_t *id, json_t *params,
                       relay_handler *handler)
{
	const struct person *person = &session->client.person;
	json_auto_t *owned = params;

	json_object_set_new(params, "asker", json_from_text(person->name));
	json_object_set_new(params, "asker_uid", json_integer(person->uid));
	if (link_is_waiting(&session->links[COLLECTOR]))
		rpc_refuse(
			session->client.rpc, id, RPC_REFUSED,
			"a status or a stop is under way on this connection; wait for its answer");
	else
		session_relay(session, COLLECTOR, method, json_incref(owned),
		              &(struct request){ id }, handler);
}

void status_query(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	struct session *session = owner;

	ask_others(session, METHOD_STATUS, id,
	           json_pack("{s:b}", "everyone", session->client.person.may_audit), finish_query);
}

void status_stop(void *owner, json_t *id, json_t *params)
{
	enum {
		LONGEST_NAME = 64
	};
	struct session *session = owner;
	const char *key = json_object_get(params, "id") ? "id" : "user";
	const char *name = json_get_text(params, key);

	if (!name || strlen(name) > LONGEST_NAME ||
	    (json_object_get(params, "id") && json_object_get(params, "user")))
		return rpc_refuse(session->client.rpc, id, RPC_INVALID_PARAMS,
		                  "give either id or user, as a string of at most %d bytes",
		                  LONGEST_NAME);
	ask_others(session, METHOD_STOP, id,
	           json_pack("{s:s, s:b}", key, name, "everyone", session->client.person.is_owner),
	           finish_stop);
}
