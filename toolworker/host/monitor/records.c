#include "toolworker/host/monitor/records.h"

#include <inttypes.h>
#include <sys/random.h>

#include "common/meta.h"
#include "common/text.h"

enum {
	LONGEST_LABEL = 200
};

void record_new_label(char label[LABEL_SIZE])
{
	uint64_t random;

	if (getrandom(&random, sizeof random, 0) != sizeof random)
		g_error("getrandom: %s", g_strerror(errno));
	g_snprintf(label, LABEL_SIZE, "%016" PRIx64, random);
}

json_t *record_new(const struct session *session, const char *event)
{
	json_t *record = audit_record_new(event);

	json_object_set_new(record, "uid", json_integer(session->person.uid));
	json_object_set_new(record, "user", json_from_text(session->person.name));
	json_object_set_new(record, "pid", json_integer(session->peer.pid));
	if (session->peer.uid != session->person.uid)
		json_object_set_new(record, "via", json_integer(session->peer.uid));
	json_object_set_new(record, "workspace",
	                    json_from_text(session->settings->plan->workspace));
	if (session->conversation)
		json_object_set_new(record, "conversation", json_string(session->conversation));
	return record;
}

static void set_label(json_t *record, const char *key, const char *text)
{
	if (text)
		json_object_set_new(
			record, key,
			json_from_bytes(text, text_cut(text, strlen(text), LONGEST_LABEL)));
}

json_t *record_of(const struct pending_call *call, const char *event)
{
	const struct session *session = call->session;
	json_t *record = record_new(session, event);

	set_label(record, "turn", json_get_text(json_object_get(call->params, "_meta"), META_TURN));
	set_label(record, "call", call->label);
	set_label(record, "tool", call->name);
	set_label(record, "subject",
	          dispatcher_subject(session->settings->dispatcher, call->name, call->arguments));
	set_label(record, "rule", call->rule);
	set_label(record, "approver", call->approval ? session->person.name : NULL);
	set_label(record, "approval", call->approval);
	return record;
}

static json_t *digest(const json_t *text)
{
	size_t size = json_string_length(text);
	g_autofree char *hash =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, json_string_value(text), size);

	return json_pack("{s:I, s:s}", "size", (json_int_t)size, "sha256", hash);
}

/* Arguments that hold a file's contents are logged as a size and a hash. */
static json_t *loggable_arguments(const struct pending_call *call)
{
	const struct tool *tool =
		dispatcher_find(call->session->settings->dispatcher, call->name, NULL);
	json_t *arguments = json_copy(call->arguments);

	for (const struct param *param = tool ? tool->params : NULL; param && param->name;
	     param++) {
		json_t *value = json_object_get(arguments, param->name);

		if (param->type == PARAM_bytes && json_is_string(value))
			json_object_set_new(arguments, param->name, digest(value));
	}
	return arguments;
}

bool record_begin(const struct pending_call *call, GError **error)
{
	json_auto_t *record = record_of(call, "begin");

	json_object_set_new(record, "arguments", loggable_arguments(call));
	return audit_write(call->session->log, record, error);
}

bool record_approval(const struct pending_call *call, GError **error)
{
	json_auto_t *record = record_of(call, "approval");

	return audit_write(call->session->log, record, error);
}

bool record_end(const struct pending_call *call, const char *outcome, GError **error)
{
	json_auto_t *record = record_of(call, "end");

	set_label(record, "outcome", outcome);
	json_object_update_missing(record, call->report);
	json_object_set_new(record, "duration_ms",
	                    json_integer((g_get_monotonic_time() - call->began) / 1000));
	return audit_write(call->session->log, record, error);
}
