#include "agentctl/metrics.h"

#include "agentctl/terminal/screen.h"
#include "common/text.h"

static const struct {
	const char *name, *help;
} all_gauges[] = {
	{ "workspace_up", "Whether the workspace's toolworker answers." },
	{ "state_free_bytes", "Room on the disk of the audit log." },
	{ "connections_silent", "Connections that did not answer in time, and are not counted." },
	{ "connections", "Open connections." },
	{ "calls", "Calls that are under way." },
	{ "jobs", "Calls that have left something running." },
	{ "turns_today", "Turns since midnight UTC." },
	{ "tokens_today", "Tokens since midnight UTC. The cached ones are part of the input." },
	{ "tokens_per_day", "Each user's budget, or 0 for none." },
};

/* The format wants each gauge's samples together and no two with the same labels, so they are
 * summed first, as {gauge: {labels: value}}. */
static void add(json_t *gauges, const char *gauge, const char *const *labels, json_int_t value)
{
	g_autoptr(GString) key = g_string_new(NULL);

	for (; labels && labels[0]; labels += 2) {
		g_autofree char *printable = text_printable(labels[1]);
		g_autoptr(GString) quoted = g_string_new(printable);

		g_string_replace(quoted, "\\", "\\\\", 0);
		g_string_replace(quoted, "\"", "\\\"", 0);
		g_string_append_printf(key, "%c%s=\"%s\"%s", key->len ? ',' : '{', labels[0],
		                       quoted->str, labels[2] ? "" : "}");
	}
	if (!json_object_get(gauges, gauge))
		json_object_set_new(gauges, gauge, json_object());

	json_t *samples = json_object_get(gauges, gauge);

	json_object_set_new(samples, key->str,
	                    json_integer(json_get_integer(samples, key->str) + value));
}

#define LABEL(object, key) key, json_get_text(object, key) ?: ""

static void add_workspace(json_t *gauges, const json_t *workspace)
{
	const char *const *own = WORDS(LABEL(workspace, "workspace"));
	bool up = json_is_true(json_object_get(workspace, "up"));
	json_t *connection;
	size_t i;

	add(gauges, "workspace_up", own, up);
	if (!up)
		return;
	add(gauges, "state_free_bytes", own, json_get_integer(workspace, "state_free"));
	add(gauges, "connections_silent", own, json_get_integer(workspace, "silent"));
	json_array_foreach (json_object_get(workspace, "connections"), i, connection) {
		const char *const *labels =
			WORDS(LABEL(workspace, "workspace"), LABEL(connection, "user"));

		add(gauges, "connections", labels, 1);
		add(gauges, "calls", labels, json_array_size(json_object_get(connection, "calls")));
		add(gauges, "jobs", labels, json_array_size(json_object_get(connection, "jobs")));
	}
}

static void add_usage(json_t *gauges, const json_t *row)
{
	add(gauges, "turns_today", WORDS(LABEL(row, "user"), LABEL(row, "model")),
	    json_get_integer(row, "turns"));
	for (const char *const *kind = WORDS("input", "cached", "output"); *kind; kind++)
		add(gauges, "tokens_today",
		    WORDS(LABEL(row, "user"), LABEL(row, "model"), "kind", *kind),
		    json_get_integer(row, *kind));
}

void metrics_print(const json_t *status)
{
	json_auto_t *gauges = json_object();
	const char *labels;
	json_t *each, *value;
	size_t i;

	json_array_foreach (json_object_get(status, "workspaces"), i, each)
		add_workspace(gauges, each);
	json_array_foreach (json_object_get(status, "today"), i, each)
		add_usage(gauges, each);
	if (json_object_get(status, "tokens_per_day"))
		add(gauges, "tokens_per_day", NULL, json_get_integer(status, "tokens_per_day"));
	for (i = 0; i < G_N_ELEMENTS(all_gauges); i++) {
		const char *gauge = all_gauges[i].name;

		screen_print(stdout, "# HELP agentd_%s %s\n# TYPE agentd_%s gauge\n", gauge,
		             all_gauges[i].help, gauge);
		json_object_foreach (json_object_get(gauges, gauge), labels, value)
			screen_print(stdout, "agentd_%s%s %lld\n", gauge, labels,
			             json_integer_value(value));
	}
}
