/* Plays tests/cases/tools.jsonl, or $CASES. A case has files to start with, calls with what their
 * results must hold, and files to end with. Its `source` is the report, against another agent, that
 * it is from.
 */
#include <sys/stat.h>

#include "common/files.h"
#include "tests/support/mcp_client.h"

/* jansson can neither read nor write the first of each pair, so the second stands in for it. */
static const char *const stand_ins[][2] = {
	{ "\\ud83c\"", "(half a surrogate pair)\"" },
	{ "9223372036854775808", "\"(a huge integer)\"" },
};

static bool swap(GString *text, bool back)
{
	bool found = false;

	for (size_t i = 0; i < G_N_ELEMENTS(stand_ins); i++)
		found |= g_string_replace(text, stand_ins[i][back], stand_ins[i][!back], 0) > 0;
	return found;
}

static json_t *cases, *this;

static GString *content_of(json_t *spec)
{
	json_t *repeat = json_object_get(spec, "repeat");
	GString *bytes = g_string_new(NULL);
	json_t *text = repeat ? json_array_get(repeat, 0) : json_object_get(spec, "text");

	if (!text) {
		size_t length = 0;
		g_autofree unsigned char *raw =
			g_base64_decode(json_get_text(spec, "base64"), &length);

		return g_string_append_len(bytes, (char *)raw, length);
	}
	for (json_int_t n = repeat ? json_integer_value(json_array_get(repeat, 1)) : 1; n > 0; n--)
		g_string_append_len(bytes, json_string_value(text), json_string_length(text));
	return bytes;
}

static void create(Scratch *scratch, const char *name, json_t *spec)
{
	const char *path = scratch_path(scratch, name), *mode = json_get_text(spec, "mode");
	const char *target = json_get_text(spec, "symlink"),
		   *twin = json_get_text(spec, "hardlink");

	g_mkdir_with_parents(until_teardown(g_path_get_dirname(path)), 0755);
	if (target) {
		assert_return_code(symlink(target, path), errno);
	} else if (twin) {
		assert_return_code(link(scratch_path(scratch, twin), path), errno);
	} else if (json_object_get(spec, "fifo")) {
		assert_return_code(mkfifo(path, 0644), errno);
	} else {
		g_autoptr(GString) bytes = content_of(spec);

		put_bytes(scratch, name, bytes->str, bytes->len);
	}
	if (mode)
		assert_return_code(chmod(path, strtol(mode, NULL, 8)), errno);
}

static bool sent_by_hand(Client *client, json_t *call)
{
	g_autoptr(GString) line = g_string_new(NULL);
	json_auto_t *message = json_pack(
		"{s:s, s:s, s:{s:O, s:O}}", "id", "by hand", "method", "tools/call", "params",
		"name", json_object_get(call, "tool"), "arguments", json_object_get(call, "args"));

	json_append(line, message);
	return swap(g_string_append_c(line, '\n'), true) &&
	       write_all(client->socket, line->str, line->len);
}

static void check_call(Scratch *scratch, Client *client, json_t *call)
{
	json_t *arguments = json_deep_copy(json_object_get(call, "args")), *part;
	json_t *is_error = json_object_get(call, "is_error");
	g_autoptr(GString) path = g_string_new(json_get_text(arguments, "path"));
	size_t i;

	if (g_string_replace(path, "{workspace}", scratch->workspace, 0))
		json_object_set_new(arguments, "path", json_string(path->str));

	Result *result = await(client, begin_call(client, json_get_text(call, "tool"), arguments));

	if (is_error)
		check_result(result, json_is_true(is_error), "", __FILE__, __LINE__);
	assert_in_range(strlen(result->text), 1, json_get_integer(call, "max_bytes") ?: INT_MAX);
	json_array_foreach (json_object_get(call, "contains"), i, part)
		assert_contains(result->text, json_string_value(part));
	json_array_foreach (json_object_get(call, "lacks"), i, part)
		if (json_as_text(part)) /* the client has checked that there is no NUL */
			assert_lacks(result->text, json_as_text(part));
}

static void check_file(Scratch *scratch, const char *name, json_t *spec)
{
	const char *path = scratch_path(scratch, name), *mode = json_get_text(spec, "mode");
	g_autofree char *actual = NULL;
	struct stat status;
	size_t length = 0;

	assert_int_equal(lstat(path, &status) == 0, !json_is_null(spec));
	if (json_is_null(spec))
		return;
	if (json_get_text(spec, "symlink")) {
		assert_string_equal(until_teardown(g_file_read_link(path, NULL)) ?: "",
		                    json_get_text(spec, "symlink"));
		return;
	}

	g_autoptr(GString) wanted = content_of(spec);

	assert_true(S_ISREG(status.st_mode) && g_file_get_contents(path, &actual, &length, NULL));
	assert_int_equal(length, wanted->len);
	assert_memory_equal(actual, wanted->str, length);
	if (mode)
		assert_int_equal(status.st_mode & ALLPERMS, strtol(mode, NULL, 8));
}

static int take_case(void **state)
{
	this = *state;
	return scratch_setup(state);
}

static void play(void **state)
{
	Scratch *scratch = *state;
	json_t *item;
	const char *name;
	size_t i;

	/* A prefix of "outside", to catch a comparison of mere strings. */
	g_free(scratch->workspace);
	scratch->workspace = g_build_filename(scratch->root, "out", NULL);
	mkdir(scratch->workspace, 0755);
	mkdir(scratch_path(scratch, "../outside"), 0755);
	json_object_foreach (json_object_get(this, "files"), name, item)
		create(scratch, name, item);

	Client *client = client_start(scratch, NULL);

	json_array_foreach (json_object_get(this, "calls"), i, item)
		if (!sent_by_hand(client, item))
			check_call(scratch, client, item);
	client_free(client);
	json_object_foreach (json_object_get(this, "after"), name, item)
		check_file(scratch, name, item);
}

static json_t *parse_case(const char *line)
{
	g_autoptr(GString) text = g_string_new(line);
	json_t *parsed = json_loads(line, JSON_ALLOW_NUL, NULL);

	swap(text, false);
	return parsed ?: json_loads(text->str, JSON_ALLOW_NUL, NULL);
}

int main(void)
{
	g_autoptr(GArray) tests = g_array_new(false, false, sizeof(struct CMUnitTest));
	g_autofree char *text = NULL;

	if (!g_file_get_contents(g_getenv("CASES") ?: SOURCE_DIR "/tests/cases/tools.jsonl", &text,
	                         NULL, NULL))
		g_error("cannot read the cases");

	g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);

	cases = json_array();
	for (char **line = lines; *line; line++) {
		struct CMUnitTest test = { .test_func = play,
			                   .setup_func = take_case,
			                   .teardown_func = scratch_teardown };

		if (json_array_append_new(cases, parse_case(*line)) < 0)
			g_error("cannot parse case %u", tests->len + 1);
		test.name = json_get_text(json_array_get(cases, tests->len), "name");
		test.initial_state = json_array_get(cases, tests->len);
		g_array_append_val(tests, test);
	}
	return _cmocka_run_group_tests("cases", (void *)tests->data, tests->len, NULL, NULL);
}
