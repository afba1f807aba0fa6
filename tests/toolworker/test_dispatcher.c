#include "tests/support/test.h"
#include "toolworker/jailed/worker/call.h"
#include "toolworker/jailed/worker/dispatcher.h"
#include "toolworker/shared/schema.h"

#define ARGS(ARG) \
	ARG(string, word, REQUIRED, "What to say.") \
	ARG(count, times, DEFAULT(2), "How often.") \
	ARG(flag, fail, OPTIONAL, "Fail afterwards.")

TOOL(repeat, ARGS, "Say a word again.", .read_only = true);

static bool run(struct call *call, const struct args *args, GError **error)
{
	for (arg_count i = 0; i < args->times; i++)
		g_string_append(call->output, args->word);
	return !args->fail || tool_failure(error, "as asked");
}

static bool show_arguments(struct call *call, const void *args, GError **error)
{
	json_append(call->output, call->arguments);
	return true;
}

static const struct tool by_hand = {
	"by_hand",
	"Show the arguments.",
	.schema =
		"{\"type\": \"object\", \"required\": [\"tags\"], \"properties\": {"
		"\"tags\": {\"type\": \"array\", \"maxItems\": 2, \"items\": {\"type\": \"integer\"}},"
		"\"code\": {\"type\": \"string\", \"pattern\": \"^[a-z]+$\", \"minLength\": 2},"
		"\"mode\": {\"enum\": [\"fast\", \"slow\"], \"default\": \"slow\"}}}",
	.run = show_arguments,
};

static int setup(void **state)
{
	*state = catalogue_new();
	return !catalogue_add_many(*state, (const struct tool *[]){ &repeat_tool, &by_hand, NULL },
	                           NULL);
}

static int teardown(void **state)
{
	catalogue_free(*state);
	return 0;
}

static void expect(Catalogue *catalogue, const char *name, const char *arguments, const char *text)
{
	json_auto_t *parsed = json_loads(arguments, JSON_ALLOW_NUL, NULL);
	json_auto_t *result =
		dispatcher_dispatch(catalogue, name, parsed, NULL, &(struct call_extras){ 0 });

	assert_string_equal(json_get_text(result, "text"), text);
	assert_string_equal(json_get_text(result, "outcome"),
	                    g_str_has_prefix(text, "Error") ? "error" : "ok");
}

static void the_definition_is_derived_from_the_declaration(void **state)
{
	json_t *definition = json_array_get(catalogue_definitions(*state), 0);
	g_autoptr(GString) schema = g_string_new(NULL);

	json_append(schema, json_object_get(definition, "inputSchema"));
	assert_string_equal(json_get_text(definition, "description"), "Say a word again.");
	assert_string_equal(
		schema->str,
		"{\"type\":\"object\",\"properties\":{"
		"\"word\":{\"type\":\"string\",\"description\":\"What to say.\"},"
		"\"times\":{\"type\":\"integer\",\"description\":\"How often.\",\"minimum\":0,\"default\":2},"
		"\"fail\":{\"type\":\"boolean\",\"description\":\"Fail afterwards.\"}},"
		"\"required\":[\"word\"],\"additionalProperties\":false}");
}

static void defaults_are_filled_in_and_strings_converted(void **state)
{
	expect(*state, "repeat", "{\"word\": \"a\"}", "aa");
	expect(*state, "repeat", "{\"word\": \"a\", \"times\": \"3\", \"fail\": \"false\"}", "aaa");
	expect(*state, "repeat", "{\"word\": \"a\", \"times\": 1.0, \"fail\": null}", "a");
	expect(*state, "by_hand", "{\"tags\": [\"1\"]}", "{\"tags\":[1],\"mode\":\"slow\"}");
}

static void errors_have_the_fixed_texts(void **state)
{
#define WRONG(name) "Error: Tool '" name "' received wrong arguments: "
	static const char *const rows[][3] = {
		{ "nope", "{}", "Error: Unknown tool 'nope'. Available: [repeat, by_hand]" },
		{ "repeat", "{\"word\": \"\", \"fail\": true}",
		  "Error: Tool 'repeat' failed: as asked" },
		{ "repeat", "{}", WRONG("repeat") "'word' is required" },
		{ "repeat", "[]", WRONG("repeat") "'arguments' must be of type object, not []" },
		{ "repeat", "{\"word\": 1}",
		  WRONG("repeat") "'word' must be of type string, not 1" },
		{ "repeat", "{\"word\": \"a\\u0000\"}",
		  WRONG("repeat") "'word' must not contain a NUL character" },
		{ "repeat", "{\"word\": \"a\", \"times\": -1}",
		  WRONG("repeat") "'times' must be at least 0" },
		{ "repeat", "{\"wrod\": \"a\"}",
		  WRONG("repeat") "there is no argument 'wrod'; it takes [word, times, fail]" },
		{ "by_hand", "{\"tags\": [1, 2, 3]}",
		  WRONG("by_hand") "'tags' must be at most 2 items" },
		{ "by_hand", "{\"tags\": [1, \"x\"]}",
		  WRONG("by_hand") "'tags[1]' must be of type integer, not \"x\"" },
		{ "by_hand", "{\"tags\": [], \"code\": \"ab\\n\"}",
		  WRONG("by_hand") "'code' must match ^[a-z]+$" },
		{ "by_hand", "{\"tags\": [], \"mode\": \"x\"}",
		  WRONG("by_hand") "'mode' must be one of [\"fast\",\"slow\"]" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		expect(*state, rows[i][0], rows[i][1], rows[i][2]);
}

static void expect_refusal(Catalogue *catalogue, const char *name, const char *schema,
                           const char *why)
{
	g_autoptr(GError) error = NULL;
	struct tool tool = { name, "Does nothing.", .schema = schema, .run = show_arguments };

	assert_false(catalogue_add(catalogue, &tool, &error));
	assert_contains(error->message, why);
}

static void bad_registrations_are_refused(void **state)
{
	expect_refusal(*state, "repeat", by_hand.schema, "already a tool of that name");
	expect_refusal(*state, "two words", by_hand.schema, "letters, digits");
	expect_refusal(*state, "a", "{", "bad schema: line 1");
	expect_refusal(*state, "a", "{\"type\": \"array\"}", "must be \"object\"");
	expect_refusal(*state, "a", "{\"type\": \"object\", \"oneOf\": []}",
	               "'oneOf' is not supported");
	catalogue_definitions(*state);
	expect_refusal(*state, "late", by_hand.schema, "already been handed out");
}

static void registering_many_takes_all_or_none(void **state)
{
	struct tool fresh = by_hand;

	fresh.name = "fresh";
	assert_false(catalogue_add_many(*state, (const struct tool *[]){ &fresh, &by_hand, NULL },
	                                NULL));
	assert_null(catalogue_find(*state, "fresh", NULL));
	assert_int_equal(json_array_size(catalogue_definitions(*state)), 2);
}

static void a_connection_adds_tools_to_its_own_catalogue_alone(void **state)
{
	struct tool fresh = by_hand;

	fresh.name = "fresh";
	catalogue_definitions(*state);

	g_autoptr(Catalogue) own = catalogue_extend(*state);

	assert_true(catalogue_add(own, &fresh, NULL));
	expect(own, "fresh", "{\"tags\": []}", "{\"tags\":[],\"mode\":\"slow\"}");
	expect(own, "repeat", "{\"word\": \"a\"}", "aa");
	assert_null(catalogue_find(*state, "fresh", NULL));
	assert_int_equal(json_array_size(catalogue_definitions(*state)), 2);
}

#define dispatcher_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

static void a_length_counts_the_characters_after_a_nul(void **state)
{
	json_auto_t *schema = json_pack("{s:i}", "maxLength", 3);
	json_auto_t *fits = json_stringn("é\0é", 5), *too_long = json_stringn("a\0bc", 4);
	json_auto_t *fitted = schema_apply(schema, fits, NULL);

	assert_non_null(fitted);
	assert_null(schema_apply(schema, too_long, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		dispatcher_test(the_definition_is_derived_from_the_declaration),
		dispatcher_test(defaults_are_filled_in_and_strings_converted),
		dispatcher_test(errors_have_the_fixed_texts),
		dispatcher_test(bad_registrations_are_refused),
		dispatcher_test(registering_many_takes_all_or_none),
		dispatcher_test(a_connection_adds_tools_to_its_own_catalogue_alone),
		cmocka_unit_test(a_length_counts_the_characters_after_a_nul),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
