#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/toolbox.h"
#include "common/text.h"

static gboolean json;

static bool is_required(const json_t *schema, const char *name)
{
	json_t *required;
	size_t i;

	json_array_foreach (json_object_get(schema, "required"), i, required)
		if (text_equal(json_as_text(required), name))
			return true;
	return false;
}

/* In the form that `call` takes. */
static void append_argument(GString *out, const json_t *schema, const char *name, json_t *property)
{
	json_t *fallback = json_object_get(property, "default");
	g_autofree char *type = g_ascii_strup(json_get_text(property, "type") ?: "value", -1);
	bool optional = !is_required(schema, name);

	g_string_append_printf(out, " %s%s=", optional ? "[" : "", name);
	if (fallback)
		json_append(out, fallback);
	else
		g_string_append(out, type);
	g_string_append(out, optional ? "]" : "");
}

static void print_tool(const json_t *tool)
{
	const json_t *schema = json_object_get(tool, "inputSchema");
	g_autoptr(GString) usage = g_string_new(NULL);
	g_autoptr(GString) rows = g_string_new(NULL);
	int columns = screen_columns(stdout);
	const char *name;
	json_t *property;

	g_string_printf(usage, BOLD "%s" PLAIN, json_get_text(tool, "name") ?: "");
	json_object_foreach (json_object_get(schema, "properties"), name, property)
		append_argument(usage, schema, name, property);
	styled_wrap(rows, usage->str, (struct margin){ "", "  ", columns }, BETWEEN_WORDS);
	styled_wrap(rows, json_get_text(tool, "description") ?: "",
	            (struct margin){ DIM "    ", DIM "    ", columns }, BETWEEN_WORDS);
	screen_print(stdout, "%s", rows->str);
}

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *tools = toolbox ? toolbox_list(toolbox, NULL, error) : NULL;
	json_t *tool;
	size_t i;

	json_array_foreach (tools, i, tool)
		(json ? screen_print_json : print_tool)(tool);
	return tools;
}

const struct command tools_command = {
	.name = "tools",
	.summary = "List the tools",
	.flags = JSON_FLAG(&json, "Print one definition a line, as the model sees it"),
	.run = run,
};
