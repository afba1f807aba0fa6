/* docs/tools.md says what the tools declare. */
#include "tests/support/mcp_client.h"

static char *default_of(json_t *schema, const char *name)
{
	json_t *property = json_object_get(json_object_get(schema, "properties"), name), *each;
	json_t *shown = json_object_get(property, "enum") ?: json_object_get(property, "default");
	g_autoptr(GString) value = g_string_new(NULL);
	size_t i;

	json_append(value, shown);
	json_array_foreach (json_object_get(schema, "required"), i, each)
		if (text_equal(json_as_text(each), name))
			return shown ? g_strdup_printf("required, one of `%s`", value->str)
			             : g_strdup("required");
	return shown ? g_strdup_printf("`%s`", value->str) : g_strdup("");
}

static void append_text(GString *out, const char *text)
{
	for (; *text; text++)
		g_string_append_printf(out, *text == '*' ? "\\%c" : "%c", *text);
}

static const char *section_for(json_t *tool)
{
	json_t *schema = json_object_get(tool, "inputSchema"), *property;
	GString *text = g_string_new(NULL);
	const char *name;

	g_string_printf(text, "\n## %s\n\n", json_get_text(tool, "name"));
	append_text(text, json_get_text(tool, "description"));
	g_string_append(text, "\n\n");
	if (json_object_size(json_object_get(schema, "properties")) == 0)
		return until_teardown(g_string_free(text, false));
	g_string_append(text, "| Argument | Type | Default | Meaning |\n|---|---|---|---|\n");
	json_object_foreach (json_object_get(schema, "properties"), name, property) {
		g_string_append_printf(text, "| `%s` | %s | %s | ", name,
		                       json_get_text(property, "type"),
		                       until_teardown(default_of(schema, name)));
		append_text(text, json_get_text(property, "description"));
		g_string_append(text, " |\n");
	}
	return until_teardown(g_string_free(g_string_append_c(text, '\n'), false));
}

static void each_tool_has_a_section_that_begins_with_its_declaration(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	json_auto_t *listing = rpc_call(client->rpc, "tools/list", NULL, NULL);
	const char *page = file_text(*state, SOURCE_DIR "/docs/tools.md");
	g_auto(GStrv) sections = g_strsplit(page, "\n## ", -1);
	json_t *tools = json_object_get(listing, "tools"), *tool;
	size_t i, missing = 0;

	json_array_foreach (tools, i, tool)
		if (!strstr(page, section_for(tool))) {
			fprintf(stderr, "docs/tools.md should have:\n%s", section_for(tool));
			missing++;
		}
	assert_int_equal(missing, 0);
	assert_int_equal(g_strv_length(sections) - 1, json_array_size(tools));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_tool_has_a_section_that_begins_with_its_declaration),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
