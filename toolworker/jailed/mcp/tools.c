#include "toolworker/jailed/mcp/tools.h"

#include "common/text.h"
#include "toolworker/jailed/mcp/content.h"
#include "toolworker/jailed/mcp/server.h"
#include "toolworker/jailed/worker/command.h"
#include "toolworker/jailed/worker/stopwatch.h"
#include "toolworker/shared/mcp.h"

enum {
	DEEPEST_TOOL = 64,
	LARGEST_LISTING = 8 << 20, /* parsed or written, so that one message can carry it */
};

/* This runner's. */
static Server *serving;
static json_t *served;

static int64_t deadline_in(double seconds)
{
	return stopwatch_now() + MIN(seconds, LONGEST_TIMEOUT) * G_USEC_PER_SEC;
}

/* Only what the monitor will look at, and only if a message can carry it. */
static json_t *outline(json_t *tool)
{
	bool fits = json_is_shallow(tool, DEEPEST_TOOL);

	return json_pack("{s:s, s:s*, s:O*}", "name", json_get_text(tool, "name") ?: "",
	                 "description", json_get_text(tool, "description"), "inputSchema",
	                 fits ? json_object_get(tool, "inputSchema") : NULL);
}

static json_t *list_tools(Server *server, int64_t deadline, GError **error)
{
	json_auto_t *tools = json_array();
	json_t *params = NULL, *tool;
	size_t i;

	do {
		json_auto_t *page = server_request(server, "tools/list", params, deadline, error);

		if (!page)
			return NULL;
		json_array_foreach (json_object_get(page, "tools"), i, tool)
			json_array_append_new(tools, outline(tool));
		if (json_array_size(tools) > MOST_SERVER_TOOLS ||
		    MAX(json_footprint(tools), json_dumpb(tools, NULL, 0, JSON_COMPACT)) >
		            LARGEST_LISTING) {
			failure(error, "it lists over %d tools, or over %d MiB", MOST_SERVER_TOOLS,
			        LARGEST_LISTING >> 20);
			return NULL;
		}

		const char *cursor = json_get_text(page, "nextCursor");

		params = cursor && *cursor ? json_pack("{s:s}", "cursor", cursor) : NULL;
	} while (params);
	return g_steal_pointer(&tools);
}

/* Gives the error the words and the outcome that any other tool's would have. */
static bool explain(struct call *call, double seconds, GError **error)
{
	if (g_error_matches(*error, FAILURE, ECANCELED))
		call->extras->outcome = OUTCOME_CANCELLED;
	if (!g_error_matches(*error, FAILURE, ETIMEDOUT))
		return false;
	call->extras->outcome = OUTCOME_TIMEOUT;
	return failure_within(error, "TimeoutError: after %g second%s", seconds, plural(seconds));
}

static bool run_listing(struct call *call, const void *args G_GNUC_UNUSED, GError **error)
{
	double seconds = json_number_value(json_object_get(call->arguments, "timeout"));
	int64_t deadline = deadline_in(seconds);
	g_autoptr(Server) server =
		server_start(call->extras->jail, call->extras->server, deadline, error);

	call->extras->tools = server ? list_tools(server, deadline, error) : NULL;
	return call->extras->tools || explain(call, seconds, error);
}

static const char *own_name(const struct call *call)
{
	const char *server = json_get_text(call->extras->server, "name");

	for (size_t i = 0; i < json_array_size(served); i++) {
		const char *own = json_get_text(json_array_get(served, i), "name");
		g_autofree char *ours = mcp_tool_name(server, own);

		if (text_equal(ours, call->extras->tool->name))
			return own;
	}
	return NULL;
}

static json_t *ask(struct call *call, int64_t deadline, GError **error)
{
	if (!serving) {
		serving = server_start(call->extras->jail, call->extras->server, deadline, error);
		if (!serving || !(served = list_tools(serving, deadline, error)))
			return NULL;
		if (json_is_true(json_object_get(call->extras->server, "again")))
			g_string_append(
				call->output,
				"[The server was started again, and has lost what it held in memory.]\n");
	}

	const char *name = own_name(call);

	if (name)
		return server_request(
			serving, "tools/call",
			json_pack("{s:s, s:O}", "name", name, "arguments", call->arguments),
			deadline, error);
	failure(error, "the server no longer has this tool");
	return NULL;
}

static bool run_call(struct call *call, const void *args G_GNUC_UNUSED, GError **error)
{
	json_auto_t *result = ask(call, deadline_in(call->extras->timeout), error);

	if (serving && (!served || !server_is_running(serving)))
		g_clear_pointer(&serving, server_free);
	if (!result)
		return explain(call, call->extras->timeout, error);

	size_t before = call->output->len;

	content_present(call, result);
	if (!json_is_true(json_object_get(result, "isError")))
		return true;

	const char *words = call->output->str + before;

	failure(error, "%s", text_is_blank(words) ? "the server gave no reason" : words);
	g_string_truncate(call->output, before);
	return false;
}

const struct tool *mcp_tool(const char *name)
{
	static GHashTable *all;
	bool lists = text_equal(name, MCP_LISTING);

	all = all ?: g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_contains(all, name)) {
		struct tool tool = { g_strdup(name),
			             "",
			             .schema = "{\"type\": \"object\"}",
			             .run = lists ? run_listing : run_call,
			             .runs = RUNS_COMMANDS,
			             .shell_argument = lists ? "command" : NULL,
			             .time_argument = lists ? "timeout" : NULL };

		g_hash_table_insert(all, (char *)tool.name, g_memdup2(&tool, sizeof tool));
	}
	return g_hash_table_lookup(all, name);
}

bool mcp_is_serving(void)
{
	return serving;
}

bool mcp_await_call(int worker)
{
	if (!server_idle(serving, worker))
		g_clear_pointer(&serving, server_free);
	return serving;
}
