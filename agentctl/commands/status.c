#include "agentctl/broadcast.h"
#include "agentctl/command.h"
#include "agentctl/metrics.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "agentctl/terminal/wording.h"
#include "common/meta_status.h"
#include "common/text.h"

static gboolean json, metrics;

static const GOptionEntry flags[] = {
	{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print it as one JSON object" },
	{ "metrics", 0, 0, G_OPTION_ARG_NONE, &metrics, "Print it as Prometheus text" },
	{ 0 },
};

static Table *table_with(const char *const *headings)
{
	Table *table = table_new();

	table_row(table);
	for (; *headings; headings++)
		table_cell(table, BOLD "%s", *headings);
	return table;
}

/* All but the last cell. */
static void begin_row(Table *table, const json_t *item, const char *kind, const json_t *connection)
{
	g_autofree char *age = duration_text(json_get_integer(item, "age_ms"));

	table_row(table);
	table_cell(table, "%s", json_get_text(item, "id") ?: "");
	table_cell(table, "%s", kind);
	table_cell(table, "%s", json_get_text(connection, "user") ?: "");
	table_cell(table, "%s", age);
}

static void add_items(Table *table, const json_t *connection, const char *key, const char *kind)
{
	json_t *item;
	size_t i;

	json_array_foreach (json_object_get(connection, key), i, item) {
		begin_row(table, item, kind, connection);
		table_cell(table, "%s %s", json_get_text(item, "tool") ?: "",
		           json_get_text(item, "subject") ?: "");
	}
}

static void print_workspace(const json_t *workspace)
{
	json_t *connections = json_object_get(workspace, "connections"), *connection;
	g_autofree char *room = g_format_size_full(json_get_integer(workspace, "state_free"),
	                                           G_FORMAT_SIZE_IEC_UNITS);
	g_autoptr(Table) table = table_with(WORDS("ID", "KIND", "USER", "AGE", "WHAT"));
	size_t count = json_array_size(connections), i;

	screen_say(stdout, "%s: %zu connection%s, version %s, %s free for state",
	           json_get_text(workspace, "workspace") ?: "", count, plural(count),
	           json_get_text(workspace, "version") ?: "", room);
	json_array_foreach (connections, i, connection) {
		const char *conversation = json_get_text(connection, "conversation");

		begin_row(table, connection, "connection", connection);
		if (conversation)
			table_cell(table, "conversation %s", conversation);
		else
			table_cell(table, "process %lld", json_get_integer(connection, "pid"));
		add_items(table, connection, "calls", "  call");
		add_items(table, connection, "jobs", "  job");
	}
	if (count > 0)
		table_print(table, CUT_CELLS);
}

static void print_usage(const json_t *today)
{
	g_autoptr(Table) table =
		table_with(WORDS("TODAY", "MODEL", "TURNS", "INPUT", "CACHED", "OUTPUT"));
	json_t *row;
	size_t i;

	json_array_foreach (today, i, row) {
		table_row(table);
		table_cell(table, "%s", json_get_text(row, "user") ?: "");
		table_cell(table, "%s", json_get_text(row, "model") ?: "");
		for (const char *const *key = WORDS("turns", "input", "cached", "output"); *key;
		     key++)
			table_cell(table, "%lld", json_get_integer(row, *key));
	}
	screen_print(stdout, "\n");
	table_print(table, CUT_CELLS);
}

static void print_status(const json_t *status)
{
	json_t *workspace;
	size_t i;

	json_array_foreach (json_object_get(status, "workspaces"), i, workspace)
		if (json_is_true(json_object_get(workspace, "up")))
			print_workspace(workspace);
	if (json_array_size(json_object_get(status, "today")) > 0)
		print_usage(json_object_get(status, "today"));
}

static bool run(struct cli *cli, GError **error)
{
	if (json && metrics)
		return misuse(error, "give --json or --metrics, not both");

	json_auto_t *status = broadcast(cli, METHOD_STATUS, NULL, true, error);

	if (!status)
		return false;
	(json ? screen_print_json : metrics ? metrics_print : print_status)(status);
	/* A scraper would drop the very sample that says that a workspace is down. */
	return metrics || broadcast_report(status);
}

const struct command status_command = {
	.name = "status",
	.summary = "List a running daemon's workspaces, connections, calls and jobs",
	.flags = flags,
	.run = run,
};
