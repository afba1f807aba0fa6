#include "toolworker/host/monitor/records.h"

#include <inttypes.h>
#include <sys/random.h>

#include "common/text.h"
#include "toolworker/host/monitor/audit_log.h"

enum {
	LONGEST_LABEL = 200 /* bytes of a subject or other label; the rest is cut */
};

void record_new_label(char label[LABEL_SIZE])
{
	uint64_t random;

	if (getrandom(&random, sizeof random, 0) != sizeof random)
		g_error("getrandom: %s", g_strerror(errno));
	g_snprintf(label, LABEL_SIZE, "%016" PRIx64, random);
}

json_t *record_new(const struct client *client, const char *workspace, const char *event)
{
	json_t *record = audit_record_new(event);

	json_object_set_new(record, "uid", json_integer(client->person.uid));
	json_object_set_new(record, "user", json_from_text(client->person.name));
	json_object_set_new(record, "pid", json_integer(client->peer.pid));
	if (client->peer.uid != client->person.uid)
		json_object_set_new(record, "via", json_integer(client->peer.uid));
	json_object_set_new(record, "workspace", json_from_text(workspace));
	if (client->conversation)
		json_object_set_new(record, "conversation", json_string(client->conversation));
	return record;
}

void record_set_label(json_t *record, const char *key, const char *text)
{
	if (text)
		json_object_set_new(
			record, key,
			json_from_bytes(text, text_cut(text, strlen(text), LONGEST_LABEL)));
}

static json_t *digest(const json_t *text)
{
	size_t size = json_string_length(text);
	g_autofree char *hash =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, json_string_value(text), size);

	return json_pack("{s:I, s:s}", "size", (json_int_t)size, "sha256", hash);
}

json_t *record_arguments(const struct tool *tool, json_t *given)
{
	json_t *arguments = json_copy(given);

	for (const struct param *param = tool ? tool->params : NULL; param && param->name;
	     param++) {
		json_t *value = json_object_get(arguments, param->name);

		if (param->type == PARAM_bytes && json_is_string(value))
			json_object_set_new(arguments, param->name, digest(value));
	}
	return arguments;
}
