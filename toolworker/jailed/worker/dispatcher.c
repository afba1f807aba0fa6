#include "toolworker/jailed/worker/dispatcher.h"

#include "common/json.h"
#include "common/meta.h"
#include "common/text.h"
#include "toolworker/jailed/worker/call.h"
#include "toolworker/shared/schema.h"

enum {
	LONGEST_NAME = 64, /* the least that a model's API allows */
	LONGEST_RESULT = 256 << 10,
};

struct Dispatcher {
	GPtrArray *tools;
	json_t *definitions; /* in the same order */
	bool frozen;
};

Dispatcher *dispatcher_new(void)
{
	Dispatcher *dispatcher = g_new(Dispatcher, 1);

	*dispatcher = (Dispatcher){ g_ptr_array_new(), json_array() };
	return dispatcher;
}

void dispatcher_free(Dispatcher *dispatcher)
{
	g_ptr_array_unref(dispatcher->tools);
	json_decref(dispatcher->definitions);
	g_free(dispatcher);
}

static json_t *definition_of(const Dispatcher *dispatcher, const char *name)
{
	json_t *definition;
	size_t i;

	json_array_foreach (dispatcher->definitions, i, definition)
		if (text_equal(json_get_text(definition, "name"), name))
			return definition;
	return NULL;
}

static json_t *schema_of(const struct tool *tool, GError **error)
{
	json_error_t problem = { 0 };
	json_auto_t *schema = tool->params ? schema_from_params(tool->params)
	                                   : json_loads(tool->schema, 0, &problem);

	if (!schema)
		failure(error, "line %d: %s", problem.line, problem.text);
	else if (!text_equal(json_get_text(schema, "type"), "object"))
		failure(error, "its type must be \"object\"");
	else if (schema_is_usable(schema, error))
		return json_incref(schema);
	return NULL;
}

static json_t *define(const struct tool *tool, json_t *schema)
{
	void *first = json_object_iter(json_object_get(schema, "properties"));

	return json_pack("{s:s, s:o, s:O, s:{s:b, s:b, s:b}, s:{s:s, s:s*}}", "name", tool->name,
	                 "description", json_from_text(tool->description), "inputSchema", schema,
	                 "annotations", "readOnlyHint", tool->read_only, "destructiveHint",
	                 !tool->read_only, "openWorldHint", tool->runs == RUNS_COMMANDS, "_meta",
	                 META_KIND, tool->kind ?: "other", META_SUBJECT,
	                 tool->subject ?: json_object_iter_key(first));
}

static bool may_register(const Dispatcher *dispatcher, const struct tool *tool, GError **error)
{
	size_t length = strlen(tool->name);

	if (dispatcher->frozen)
		return failure(error, "the definitions have already been handed out");
	if (length == 0 || length > LONGEST_NAME ||
	    strspn(tool->name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-") != length)
		return failure(error, "a name is 1 to %d letters, digits, _ and -", LONGEST_NAME);
	if (definition_of(dispatcher, tool->name))
		return failure(error, "there is already a tool of that name");
	if (!tool->description || !tool->run || !(tool->params || tool->schema))
		return failure(error,
		               "it needs a description, a handler, and parameters or a schema");
	return true;
}

bool dispatcher_register(Dispatcher *dispatcher, const struct tool *tool, GError **error)
{
	if (!tool->name)
		return failure(error, "cannot register a tool that has no name");
	if (!may_register(dispatcher, tool, error))
		return failure_within(error, "cannot register '%s'", tool->name);

	json_auto_t *schema = schema_of(tool, error);

	if (!schema)
		return failure_within(error, "cannot register '%s': bad schema", tool->name);
	g_ptr_array_add(dispatcher->tools, (void *)tool);
	json_array_append_new(dispatcher->definitions, define(tool, schema));
	return true;
}

bool dispatcher_register_many(Dispatcher *dispatcher, const struct tool *const *tools,
                              GError **error)
{
	size_t before = dispatcher->tools->len;

	for (; tools && *tools; tools++)
		if (!dispatcher_register(dispatcher, *tools, error)) {
			g_ptr_array_set_size(dispatcher->tools, before);
			while (json_array_remove(dispatcher->definitions, before) == 0)
				continue;
			return false;
		}
	return true;
}

json_t *dispatcher_definitions(Dispatcher *dispatcher)
{
	dispatcher->frozen = true;
	return dispatcher->definitions;
}

const struct tool *dispatcher_find(const Dispatcher *dispatcher, const char *name, GError **error)
{
	const struct tool *const *tools = (const struct tool *const *)dispatcher->tools->pdata;

	for (size_t i = 0; i < dispatcher->tools->len; i++)
		if (text_equal(tools[i]->name, name))
			return tools[i];

	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < dispatcher->tools->len; i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "", tools[i]->name);
	failure(error, "Error: Unknown tool '%.200s'. Available: [%s]", name, names->str);
	return NULL;
}

const char *dispatcher_subject(const Dispatcher *dispatcher, const char *name, json_t *arguments)
{
	json_t *meta = json_object_get(definition_of(dispatcher, name), "_meta");

	return json_get_text(arguments, json_get_text(meta, META_SUBJECT));
}

/* A C string would end at the NUL, and so mean something other than what was checked. */
static bool strings_are_whole(const struct param *params, json_t *arguments, GError **error)
{
	for (const struct param *param = params; param && param->name; param++) {
		json_t *value = json_object_get(arguments, param->name);

		if (param->type == PARAM_string && value && !json_as_text(value))
			return failure(error, "'%s' must not contain a NUL character", param->name);
	}
	return true;
}

json_t *dispatcher_check(const Dispatcher *dispatcher, const char *name, json_t *arguments,
                         GError **error)
{
	const struct tool *tool = dispatcher_find(dispatcher, name, error);

	if (!tool)
		return NULL;

	json_t *schema = json_object_get(definition_of(dispatcher, name), "inputSchema");
	json_auto_t *checked = NULL;

	/* Not converted from a string, whose members neither an approval nor the log would show. */
	if (json_is_string(arguments))
		failure(error, "'arguments' must be an object, not a string that holds one");
	else
		checked = schema_apply(schema, arguments, error);
	if (checked && strings_are_whole(tool->params, checked, error))
		return json_incref(checked);
	failure_within(error, "Error: Tool '%s' received wrong arguments", name);
	return NULL;
}

static void *bind_arguments(const struct tool *tool, json_t *arguments)
{
	char *args = g_malloc0(MAX(tool->args_size, 1));

	for (const struct param *param = tool->params; param && param->name; param++) {
		json_t *value = json_object_get(arguments, param->name);
		void *field = args + param->offset;

		switch (param->type) {
		case PARAM_string:
			/* Models write "" for an argument that they mean to leave out. */
			if (param->required || param->fallback || json_string_length(value) > 0)
				*(arg_string *)field = json_string_value(value);
			break;
		case PARAM_bytes:
			*(arg_bytes *)field =
				(arg_bytes){ json_string_value(value), json_string_length(value) };
			break;
		case PARAM_count:
			*(arg_count *)field = json_integer_value(value);
			break;
		case PARAM_number:
			*(arg_number *)field = json_number_value(value);
			break;
		case PARAM_flag:
			*(arg_flag *)field = json_is_true(value);
			break;
		}
	}
	return args;
}

bool tool_failure(GError **error, const char *format, ...)
{
	g_autofree char *cause = FORMAT_ARGUMENTS(format);

	return failure(error, "%s", cause);
}

json_t *result_new(const char *outcome, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return json_pack("{s:s, s:o}", "outcome", outcome, "text", json_from_text(text));
}

static char *presentable(GString *output)
{
	if (output->len > LONGEST_RESULT) {
		g_string_truncate(output, text_cut(output->str, output->len, LONGEST_RESULT));
		g_string_append_printf(output, "\n[cut at %d KiB]", LONGEST_RESULT >> 10);
	}
	return g_utf8_make_valid(output->str, output->len);
}

json_t *dispatcher_dispatch(const Dispatcher *dispatcher, const char *name, json_t *arguments,
                            struct workspace *workspace, struct call_extras *extras)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *checked = dispatcher_check(dispatcher, name, arguments, &error);

	if (!checked)
		return result_new(OUTCOME_ERROR, "%s", error->message);

	const struct tool *tool = extras->tool = dispatcher_find(dispatcher, name, NULL);
	g_autofree void *args = bind_arguments(tool, checked);
	g_autoptr(GString) output = g_string_new(NULL);
	bool succeeded =
		tool->run(&(struct call){ output, checked, workspace, extras }, args, &error);
	g_autofree char *text = presentable(output);
	bool blank = text_is_blank(text);

	if (!succeeded)
		return result_new(extras->outcome ?: OUTCOME_ERROR, TOOL_FAILED "%s%s%s", name,
		                  error ? error->message : "it gave no reason", blank ? "" : "\n",
		                  blank ? "" : text);
	return json_pack("{s:s, s:o, s:o*, s:o*}", "outcome", OUTCOME_OK, "text",
	                 json_string_nocheck(blank ? "(no output)" : text), "image",
	                 g_steal_pointer(&extras->image), "diff", g_steal_pointer(&extras->diff));
}
