/* docs/tools.md says what the tools declare. */
#include "tests/support/mcp_client.h"

static bool is_required(json_t *schema, const char *name)
{
	json_t *each;
	size_t i;

	json_array_foreach (json_object_get(schema, "required"), i, each)
		if (text_equal(json_as_text(each), name))
			return true;
	return false;
}

/* Its name; then its type unless that is string, and its choices or its default. */
static void append_argument(GString *row, const char *name, json_t *property)
{
	json_t *shown = json_object_get(property, "enum") ?: json_object_get(property, "default");
	const char *type = json_get_text(property, "type");
	g_autoptr(GString) notes = g_string_new(text_equal(type, "string") ? "" : type);

	if (shown) {
		g_string_append(notes, notes->len ? ", `" : "`");
		json_append(notes, shown);
		g_string_append_c(notes, '`');
	}
	g_string_append_printf(row, " `%s`", name);
	if (notes->len)
		g_string_append_printf(row, " (%s)", notes->str);
}

static void append_cell(GString *row, json_t *schema, bool required)
{
	size_t start = row->len;
	const char *name;
	json_t *property;

	json_object_foreach (json_object_get(schema, "properties"), name, property) {
		if (is_required(schema, name) != required)
			continue;
		if (row->len > start)
			g_string_append_c(row, ',');
		append_argument(row, name, property);
	}
	g_string_append(row, " |");
}

static const char *row_for(json_t *tool)
{
	json_t *schema = json_object_get(tool, "inputSchema");
	GString *row = g_string_new(format("\n| `%s` |", json_get_text(tool, "name")));

	append_cell(row, schema, true);
	append_cell(row, schema, false);
	return until_teardown(g_string_free(g_string_append_c(row, '\n'), false));
}

static void each_tool_has_a_row_with_its_arguments(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	json_auto_t *listing = rpc_call(client->rpc, "tools/list", NULL, NULL);
	const char *page = file_text(*state, SOURCE_DIR "/docs/tools.md");
	g_auto(GStrv) rows = g_strsplit(page, "\n| `", -1);
	json_t *tools = json_object_get(listing, "tools"), *tool;
	size_t i, missing = 0;

	json_array_foreach (tools, i, tool)
		if (!strstr(page, row_for(tool))) {
			fprintf(stderr, "docs/tools.md should have:%s", row_for(tool));
			missing++;
		}
	assert_int_equal(missing, 0);
	assert_int_equal(g_strv_length(rows) - 1, json_array_size(tools));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_tool_has_a_row_with_its_arguments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
