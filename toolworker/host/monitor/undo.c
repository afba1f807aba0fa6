#include "toolworker/host/monitor/undo.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/keeper_link.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/outcome.h"

enum {
	LONGEST_NAME = 200
};

struct request {
	struct session *session;
	json_t *id;
	json_t *about; /* of one that is audited: what its records share */
	int64_t began;
};

static const struct {
	const char *name;
	enum {
		TEXT,
		FLAG,
		NUMBER,
		TEXT_OR_FLAG
	} type;
} parameters[] = {
	{ "call", TEXT }, { "conversation", TEXT }, { "guarded", TEXT_OR_FLAG },
	{ "turn", FLAG }, { "force", FLAG },        { "cursor", NUMBER },
};

/* Only these reach the keeper. A slip must not turn into an undo of something else. */
static json_t *checked_params(json_t *params, GError **error)
{
	json_auto_t *checked = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
		json_t *value = json_object_get(params, parameters[i].name);
		bool is_text = json_as_text(value) && json_string_length(value) <= LONGEST_NAME;
		const bool fits[] = { [TEXT] = is_text,
			              [FLAG] = json_is_boolean(value),
			              [NUMBER] = json_is_integer(value),
			              [TEXT_OR_FLAG] = is_text || json_is_boolean(value) };

		if (value && !fits[parameters[i].type]) {
			failure(error, "'%s' has the wrong type, or is too long",
			        parameters[i].name);
			return NULL;
		}
		json_object_set(checked, parameters[i].name, value);
	}
	if (json_object_size(checked) + !!json_object_get(params, "_meta") ==
	    json_object_size(params))
		return g_steal_pointer(&checked);
	failure(error, "the parameters are call, conversation, guarded, turn, force and cursor");
	return NULL;
}

static bool write_record(const struct request *request, const char *event, json_t *members,
                         GError **error)
{
	json_auto_t *record = record_new(request->session, event);

	json_object_update_missing(record, request->about);
	json_object_update_new(record, members);
	return audit_write(request->session->log, record, error);
}

static void finish(struct request *request, json_t *result, const char *failure)
{
	struct session *session = request->session;
	g_autoptr(GError) error = NULL;

	if (request->about &&
	    !write_record(request, "end",
	                  json_pack("{s:s, s:I, s:O*}", "outcome",
	                            result ? OUTCOME_OK : OUTCOME_ERROR, "duration_ms",
	                            (json_int_t)(g_get_monotonic_time() - request->began) / 1000,
	                            "changes", json_object_get(result, "changes")),
	                  &error))
		report("%s", error->message);
	if (result)
		rpc_reply(session->client, request->id, json_incref(result));
	else
		rpc_refuse(session->client, request->id, RPC_REFUSED, "%s", failure);
	json_decref(request->id);
	json_decref(request->about);
	g_free(request);
	session->queries--;
	session_end_if_idle(session);
}

static void on_reply(void *context, json_t *result, const GError *error)
{
	struct request *request = context;

	finish(request, result, error ? keeper_explain(request->session, error) : NULL);
}

static bool audit_beginning(struct request *request, const char *tool, json_t *params,
                            GError **error)
{
	char label[LABEL_SIZE];

	record_new_label(label);
	request->about = record_new(request->session, "begin");
	json_object_update_new(
		request->about,
		json_pack("{s:s, s:s, s:s*}", "call", label, "tool", tool, "subject",
	                  json_get_text(params, "call") ?: json_get_text(params, "guarded")));
	if (!write_record(request, "begin", json_pack("{s:O}", "arguments", params), error)) {
		json_decref(g_steal_pointer(&request->about));
		return false;
	}
	json_object_set(params, "about", request->about);
	return !request->session->settings->plan->read_only ||
	       failure(error, "the workspace is read-only (jail.read_only)");
}

/* `tool` is its name in the audit log, or null if it only reads. */
static void forward(struct session *session, json_t *id, json_t *given, const char *method,
                    const char *tool)
{
	if (!session_admits(session, id))
		return;

	g_autoptr(GError) error = NULL;
	json_auto_t *params = checked_params(given, &error);

	if (!params)
		return rpc_refuse(session->client, id, RPC_INVALID_PARAMS, "%s", error->message);
	if (session->queries >= MOST_CALLS)
		return rpc_refuse(session->client, id, RPC_REFUSED,
		                  "too many requests are waiting");

	struct request *request = g_new(struct request, 1);

	*request = (struct request){ session, json_incref(id), .began = g_get_monotonic_time() };
	session->queries++;
	if (!tool || audit_beginning(request, tool, params, &error)) {
		if (!session->person.may_audit)
			json_object_set_new(params, "only_uid", json_integer(session->person.uid));
		keeper_request(session, method, json_incref(params), on_reply, request, &error);
	}
	if (error)
		finish(request, NULL, error->message);
}

void query_changes(void *owner, json_t *id, json_t *params)
{
	forward(owner, id, params, METHOD_CHANGES, NULL);
}

void query_diff(void *owner, json_t *id, json_t *params)
{
	forward(owner, id, params, METHOD_DIFF, NULL);
}

void request_undo(void *owner, json_t *id, json_t *params)
{
	forward(owner, id, params, METHOD_UNDO, "undo");
}

void request_redo(void *owner, json_t *id, json_t *params)
{
	forward(owner, id, params, METHOD_REDO, "redo");
}
