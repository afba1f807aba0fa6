#include "toolworker/host/monitor/queries.h"

#include "common/meta.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/outcome.h"

enum {
	LONGEST_NAME = 200,
	MOST_PATHS = 100,
};

static void pass_back(struct session *session, const struct request *request, json_t *result,
                      const GError *error)
{
	if (result)
		rpc_reply(session->client.rpc, request->id, json_incref(result));
	else
		rpc_refuse(session->client.rpc, request->id, error->code, "%s", error->message);
}

/* Takes over `params`. Only an auditor sees other people's calls. */
static json_t *limited_to_person(const struct session *session, json_t *params)
{
	const struct person *person = &session->client.person;

	if (!person->may_audit)
		json_object_set_new(params, "only_uid", json_integer(person->uid));
	return params;
}

void query_audit(void *owner, json_t *id, json_t *params)
{
	session_relay(owner, LOG_READER, METHOD_AUDIT,
	              limited_to_person(owner, json_pack("{s:s*}", "cursor",
	                                                 json_get_text(params, "cursor"))),
	              &(struct request){ id }, pass_back);
}

void query_audit_verify(void *owner, json_t *id, json_t *params)
{
	session_relay(owner, LOG_READER, METHOD_AUDIT_VERIFY, json_incref(params),
	              &(struct request){ id }, pass_back);
}

void request_reset_home(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	struct session *session = owner;
	g_autoptr(GError) error = NULL;

	if (session_log(session, session_record(session, "reset_home"), &error))
		session_relay(session, HOME_CLEANER, METHOD_RESET_HOME, NULL,
		              &(struct request){ id }, pass_back);
	else
		rpc_refuse(session->client.rpc, id, RPC_REFUSED, "%s", error->message);
}

void query_policy(void *owner, json_t *id, json_t *params)
{
	session_relay(owner, POLICY_CHECKER, METHOD_POLICY_CHECK, json_incref(params),
	              &(struct request){ id }, pass_back);
}

static void finish_project(struct session *session, const struct request *request, json_t *result,
                           const GError *error)
{
	g_autoptr(GError) unrecorded = NULL;
	json_t *file;
	size_t i;

	json_array_foreach (json_object_get(result, "instructions"), i, file) {
		json_t *record = session_record(session, "instructions");

		record_set_label(record, "subject", json_get_text(file, "path"));
		if (!session_log(session, record, &unrecorded))
			return rpc_refuse(session->client.rpc, request->id, RPC_REFUSED, "%s",
			                  unrecorded->message);
	}
	pass_back(session, request, result, error);
}

void query_project(void *owner, json_t *id, json_t *params)
{
	session_relay(owner, JAIL, METHOD_PROJECT, json_incref(params), &(struct request){ id },
	              finish_project);
}

void query_activity(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	session_relay(owner, JAIL, METHOD_ACTIVITY, NULL, &(struct request){ id }, pass_back);
}

static const struct {
	const char *name;
	enum {
		TEXT,
		FLAG,
		NUMBER,
		TEXT_OR_FLAG,
		PATHS,
	} type;
} parameters[] = {
	{ "call", TEXT },    { "conversation", TEXT }, { "guarded", TEXT_OR_FLAG },
	{ "turn", FLAG },    { "force", FLAG },        { "cursor", NUMBER },
	{ "dry_run", FLAG }, { "except", PATHS },
};

static bool is_list_of_paths(const json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++) {
		const char *path = json_as_text(json_array_get(value, i));

		if (!path || !*path || strlen(path) >= PATH_MAX)
			return false;
	}
	return json_is_array(value) && json_array_size(value) <= MOST_PATHS;
}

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
			              [TEXT_OR_FLAG] = is_text || json_is_boolean(value),
			              [PATHS] = is_list_of_paths(value) };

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
	failure(error,
	        "the parameters are call, conversation, guarded, turn, force, cursor, dry_run and except");
	return NULL;
}

/* `about` is what the two records of an undo or a redo share. */
static bool write_record(struct session *session, json_t *about, const char *event, json_t *members,
                         GError **error)
{
	json_t *record = session_record(session, event);

	json_object_update_missing(record, about);
	json_object_update_new(record, members);
	return session_log(session, record, error);
}

json_t *reversal_begin(struct session *session, const char *tool, json_t *params, GError **error)
{
	json_auto_t *about = session_record(session, "begin");
	char label[LABEL_SIZE];

	record_new_label(label);
	json_object_update_new(
		about,
		json_pack("{s:s, s:s, s:s*}", "call", label, "tool", tool, "subject",
	                  json_get_text(params, "call") ?: json_get_text(params, "guarded")));
	if (!write_record(session, about, "begin", json_pack("{s:O}", "arguments", params), error))
		return NULL;
	json_object_set(limited_to_person(session, params), "about", about);
	return json_pack("{s:O, s:I}", "about", about, "began", (json_int_t)g_get_monotonic_time());
}

void reversal_end(struct session *session, json_t *reversal, json_t *result)
{
	json_int_t took = g_get_monotonic_time() - json_get_integer(reversal, "began");

	write_record(session, json_object_get(reversal, "about"), "end",
	             json_pack("{s:s, s:I, s:O*}", "outcome", result ? OUTCOME_OK : OUTCOME_ERROR,
	                       "duration_ms", took / 1000, "changes",
	                       json_object_get(result, "changes")),
	             NULL);
}

static void finish_change(struct session *session, const struct request *request, json_t *result,
                          const GError *error)
{
	reversal_end(session, request->params, result);
	pass_back(session, request, result, error);
}

static void forward_change(struct session *session, json_t *id, json_t *params, const char *method,
                           const char *tool)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *reversal = reversal_begin(session, tool, params, &error);
	struct request request = { id, reversal };

	if (!reversal)
		return rpc_refuse(session->client.rpc, id, RPC_REFUSED, "%s", error->message);
	if (session->settings->plan->read_only)
		return finish_change(session, &request, NULL,
		                     &(GError){ RPC_ERROR, RPC_REFUSED,
		                                "the workspace is read-only (jail.read_only)" });
	session_relay(session, KEEPER, method, json_incref(params), &request, finish_change);
}

/* `tool` is its name in the audit log, or null if it only reads. */
static void forward(struct session *session, json_t *id, json_t *given, const char *method,
                    const char *tool)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *params = checked_params(given, &error);

	if (!params)
		rpc_refuse(session->client.rpc, id, RPC_INVALID_PARAMS, "%s", error->message);
	else if (tool && !json_is_true(json_object_get(params, "dry_run")))
		forward_change(session, id, params, method, tool);
	else
		session_relay(session, KEEPER, method,
		              limited_to_person(session, json_incref(params)),
		              &(struct request){ id }, pass_back);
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
