/* All three programs, with the strict mock as the model over HTTP, at work on a copy of this
 * project's own source. */
#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"
#include "tests/support/mock_model.h"

#define CALL(tool, arguments) "{'name': '" tool "', 'arguments': {" arguments "}}"
#define COMPILE \
	CALL("bash", "'command': 'cc -fsyntax-only -D_GNU_SOURCE -I. $(pkg-config --cflags " \
	             "glib-2.0) common/error.c && echo compiled'")

/* Each is one reply. Its last call's result holds `expected`. */
static const struct step {
	const char *calls, *outcomes, *expected;
} steps[] = {
	{ CALL("task_create", "'subject': 'Add a probe'"), "ok", "Add a probe" },
	{ CALL("glob", "'pattern': '**/*.h'") "," CALL("glob", "'pattern': '**/loop.c'"), "ok ok",
	  "agentd/conversation/loop.c" },
	{ CALL("grep", "'pattern': 'TODO'") "," CALL("grep", "'pattern': 'loop_run'"), "ok ok",
	  "agentd/server/session.c" },
	{ CALL("read_file", "'path': 'common/error.h'") "," CALL("read_file",
	                                                         "'path': 'common/error.c'"),
	  "ok ok", "common/error.h" },
	{ CALL("write_file", "'path': 'common/probe.h', 'content': 'int probe = nonesuch;'"), "ok",
	  "common/probe.h" },
	{ CALL("bash", "'command': 'cat common/probe.h >> common/error.c'") "," COMPILE, "ok error",
	  "nonesuch" },
	{ CALL("edit_file",
	       "'path': 'common/error.c', 'old_text': 'nonesuch', 'new_text': '42'") "," COMPILE,
	  "ok ok", "compiled" },
	{ CALL("bash", "'command': 'sudo make install'"), "denied", "Dangerous command blocked" },
	{ CALL("write_file", "'path': '../outside', 'content': 'x'"), "error",
	  "Path escapes workspace" },
	{ CALL("compile", ""), "error", "Unknown tool 'compile'" },
	{ CALL("bash", "'command': 'env; echo listed'"), "ok", "listed" },
	{ CALL("task_list", ""), "ok", "Add a probe" },
};

/* The text of the result that ends a request, in either dialect. */
static const char *last_result(MockModel *mock, int index)
{
	json_auto_t *request = mock_request_json(mock, index);
	const json_t *node = json_object_get(request, "messages");

	while (json_is_array(node)) {
		const json_t *last = json_array_get(node, json_array_size(node) - 1);

		node = json_object_get(last, "content") ?: json_object_get(last, "text");
	}
	return format("%s", json_as_text(node) ?: "");
}

static json_t *select_by(const json_t *items, const char *member, const char *value)
{
	json_t *selected = json_array(), *item;
	size_t i;

	json_array_foreach (items, i, item)
		if (text_equal(json_get_text(item, member), value))
			json_array_append(selected, item);
	return selected;
}

/* Checks that `begin` is of this call, and returns the outcome in its `end`. */
static const char *audited_outcome(const json_t *records, const json_t *begin, const json_t *call)
{
	json_auto_t *pair = select_by(records, "call", json_get_text(begin, "call"));
	json_t *logged = json_object_get(begin, "arguments"), *value;
	const char *name;

	assert_true(json_equal(json_object_get(begin, "tool"), json_object_get(call, "name")));
	json_object_foreach (json_object_get(call, "arguments"), name, value)
		assert_true(json_equal(json_object_get(logged, name), value) ||
		            json_get_text(json_object_get(logged, name), "sha256"));
	assert_int_equal(json_array_size(pair), 2);
	return json_get_text(json_array_get(pair, 1), "outcome");
}

static void assert_each_call_is_audited(Scratch *scratch)
{
	json_auto_t *records = audit_records(scratch);
	json_auto_t *begins = select_by(records, "event", "begin");
	size_t next = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		json_auto_t *calls = quoted_json("[%s]", steps[i].calls);
		g_autoptr(GString) outcomes = g_string_new(NULL);

		for (size_t j = 0; j < json_array_size(calls); j++)
			g_string_append_printf(outcomes, "%s ",
			                       audited_outcome(records,
			                                       json_array_get(begins, next++),
			                                       json_array_get(calls, j)));
		assert_string_equal(g_strchomp(outcomes->str), steps[i].outcomes);
	}
	assert_int_equal(json_array_size(begins), next);
	assert_exits(agentctl(scratch, "audit", "--verify"), 0);
}

static void carry_a_conversation(Scratch *scratch, const char *provider)
{
	need_program("cc");
	host_shell(scratch, "cp -r '" SOURCE_DIR "'/{agentctl,agentd,common,policy,toolworker} .");
	put_file(scratch, "../question", "Piped in.\n");

	g_autoptr(MockModel) mock = mock_model_start(scratch);

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
		mock_reply(mock, "{'thinking': 'Hm.', 'calls': [%s]}", steps[i].calls);
	mock_reply(mock, "{'text': 'The probe compiles.'}");
	add_configuration(scratch, format("[model]\nprovider=%s", provider));

	struct run run = run_program(scratch, WORDS("sh", "-c",
	                                            "exec \"$0\" ask 'Add a probe.' <../question",
	                                            PROGRAM("agentctl")));

	assert_string_equal(assert_exits(run, 0).out, "The probe compiles.\n");
	assert_int_equal(mock_request_count(mock), G_N_ELEMENTS(steps) + 1);
	assert_contains(last_result(mock, 0), "Piped in.");
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		assert_contains(last_result(mock, i + 1), steps[i].expected);
		assert_lacks(last_result(mock, i + 1), MOCK_KEY);
	}
	assert_contains(file_text(scratch, "common/error.c"), "int probe = 42;");
	assert_false(file_exists(scratch, "../outside"));
	assert_each_call_is_audited(scratch);
}

static void ask_carries_many_calls_over_a_source_tree_with_anthropic(void **state)
{
	carry_a_conversation(*state, "anthropic");
}

static void ask_carries_many_calls_over_a_source_tree_with_openai(void **state)
{
	carry_a_conversation(*state, "openai");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(ask_carries_many_calls_over_a_source_tree_with_anthropic),
		scratch_test(ask_carries_many_calls_over_a_source_tree_with_openai),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
