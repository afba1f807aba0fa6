#include "toolworker/host/launcher/scripts.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/launcher/script_header.h"
#include "toolworker/jailed/worker/worker.h"

enum {
	LONGEST_HEADER = 64 << 10, /* the rest is not read */
};

typedef struct {
	struct tool tool;
	char *path, *name, *schema;
	json_t *header;
} Script;

static void script_free(void *data)
{
	Script *script = data;

	g_free(script->path);
	g_free(script->name);
	free(script->schema);
	json_decref(script->header);
	g_free(script);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

static json_t *read_header(const char *path, GError **error)
{
	auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(GString) text = g_string_new(NULL);

	if (fd < 0 || read_some(fd, text, LONGEST_HEADER) < 0)
		failure_errno(error, "cannot read %s", path);
	else if (!g_str_has_prefix(text->str, "#!") && !g_str_has_prefix(text->str, "\177ELF"))
		failure(error, "%s:1: a script must begin with #!%s", path,
		        text_skip_bom(text->str) == text->str
		                ? ""
		                : "; save it without a byte order mark");
	else if (text->str[0] == '#' && text->str[strcspn(text->str, "\r\n")] == '\r')
		failure(error, "%s:1: the kernel cannot run a script with CRLF line endings", path);
	else {
		json_t *header = header_parse(text->str, error);

		g_prefix_error(error, "%s:", path);
		return header;
	}
	return NULL;
}

static bool read_schema(const char *path, json_t *header, GError **error)
{
	g_autofree char *text = NULL;
	json_error_t problem;

	if (!g_file_get_contents(path, &text, NULL, error))
		return false;

	json_auto_t *schema = json_loads(text_skip_bom(text), JSON_REJECT_DUPLICATES, &problem);

	if (!schema)
		return failure(error, "%s:%d: %s", path, problem.line, problem.text);
	if (json_object_size(json_object_get(json_object_get(header, "schema"), "properties")))
		return failure(error, "%s: the script declares arguments too; keep one of them",
		               path);
	if (json_get_text(schema, "description"))
		json_object_set(header, "description", json_object_get(schema, "description"));
	json_object_del(schema, "description");
	json_object_set(header, "schema", schema);
	return true;
}

static Script *script_load(const char *folder, const char *file, GError **error)
{
	g_autoptr(Script) script = g_new(Script, 1);

	*script = (Script){ .path = g_build_filename(folder, file, NULL),
		            .name = g_strndup(file, strcspn(file, ".")) };

	g_autofree char *beside = g_strdup_printf("%s/%s.json", folder, script->name);

	if (!(script->header = read_header(script->path, error)) ||
	    (file_may_exist(beside) && !read_schema(beside, script->header, error)))
		return NULL;
	if (text_is_blank(json_get_text(script->header, "description"))) {
		failure(error, "%s:2: a comment here must say what the tool does", script->path);
		return NULL;
	}
	script->schema = json_dumps(json_object_get(script->header, "schema"), 0);
	script->tool = (struct tool){
		.name = script->name,
		.description = json_get_text(script->header, "description"),
		.schema = script->schema,
		.run = script_run,
		.read_only = json_object_get(script->header, "read_only") != NULL,
		.kind = "execute",
		.runs = RUNS_COMMANDS,
		.data = script->path,
	};
	return g_steal_pointer(&script);
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(Script *const *)a)->name, (*(Script *const *)b)->name);
}

static bool is_tool(const char *folder, const char *file)
{
	g_autofree char *path = g_build_filename(folder, file, NULL);

	return file[0] != '.' && !g_str_has_suffix(file, "~") && !g_str_has_suffix(file, ".json") &&
	       g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
	       g_file_test(path, G_FILE_TEST_IS_EXECUTABLE);
}

GPtrArray *scripts_load(const char *folder, GError **error)
{
	g_autoptr(GPtrArray) scripts = g_ptr_array_new_with_free_func(script_free);
	g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, error) : NULL;

	if (folder && !listing) {
		failure_within(error, "tools.dir");
		return NULL;
	}
	for (const char *file; listing && (file = g_dir_read_name(listing));) {
		if (!is_tool(folder, file))
			continue;

		Script *script = script_load(folder, file, error);

		if (!script)
			return NULL;
		g_ptr_array_add(scripts, script);
	}
	g_ptr_array_sort(scripts, by_name);
	return g_steal_pointer(&scripts);
}

bool scripts_register(const GPtrArray *scripts, Catalogue *catalogue, GError **error)
{
	for (size_t i = 0; i < scripts->len; i++) {
		const Script *script = scripts->pdata[i];

		if (!catalogue_add(catalogue, &script->tool, error))
			return failure_within(error, "%s", script->path);
	}
	return true;
}
