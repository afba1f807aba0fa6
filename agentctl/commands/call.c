#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/toolbox.h"
#include "common/text.h"
#include "common/tool_names.h"

static gboolean json;

static bool read_arguments(char **words, json_t *arguments, GError **error)
{
	for (; *words; words++) {
		g_auto(GStrv) parts = g_strsplit(*words, "=", 2);

		if (!g_utf8_validate(*words, -1, NULL))
			return misuse(error, "an argument must be UTF-8: %s", *words);
		if (g_strv_length(parts) != 2 || !*parts[0])
			return misuse(error, "an argument is written NAME=VALUE, not '%s'", *words);
		if (json_object_get(arguments, parts[0]))
			return misuse(error, "%s is given twice", parts[0]);
		json_object_set_new(arguments, parts[0], json_string(parts[1]));
	}
	return true;
}

static json_t *properties_of(const json_t *tools, const char *name)
{
	json_t *tool;
	size_t i;

	json_array_foreach (tools, i, tool)
		if (text_equal(json_get_text(tool, "name"), name))
			return json_object_get(json_object_get(tool, "inputSchema"), "properties");
	return NULL;
}

/* The toolworker reads numbers and booleans out of strings, but not arrays and objects. An MCP
 * server reads none. */
static bool parse_values(json_t *arguments, const json_t *properties, bool is_servers,
                         GError **error)
{
	const char *name;
	json_t *value;

	json_object_foreach (arguments, name, value) {
		const char *type = json_get_text(json_object_get(properties, name), "type");
		bool is_structure = text_equal(type, "array") || text_equal(type, "object");
		json_error_t problem;

		if (!type || text_equal(type, "string") || !(is_structure || is_servers))
			continue;

		json_t *parsed = json_loads(json_string_value(value),
		                            is_structure ? 0 : JSON_DECODE_ANY, &problem);

		if (!parsed && is_structure)
			return misuse(error, "%s must be a JSON %s: %s", name, type, problem.text);
		if (parsed)
			json_object_set_new(arguments, name, parsed);
	}
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	const char *tool = cli->operands[0];
	json_auto_t *arguments = json_object();

	if (!tool)
		return misuse(error, "call needs a tool's name; `agentctl tools` lists them");
	if (!read_arguments(cli->operands + 1, arguments, error))
		return false;

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *tools = toolbox ? toolbox_list(toolbox, tool, error) : NULL;

	if (!tools || !parse_values(arguments, properties_of(tools, tool),
	                            strstr(tool, MCP_SEPARATOR), error))
		return false;

	json_auto_t *result = toolbox_call(toolbox, tool, arguments, error);

	if (!result)
		return false;
	(json ? screen_print_json : toolbox_print)(result);
	return !json_is_true(json_object_get(result, "isError"));
}

const struct command call_command = {
	.name = "call",
	.operands = "TOOL [NAME=VALUE...]",
	.summary = "Call one tool, with no model",
	.flags = JSON_FLAG(&json, "Print the whole result, as JSON"),
	.run = run,
};
