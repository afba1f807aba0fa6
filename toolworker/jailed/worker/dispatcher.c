#include "toolworker/jailed/worker/dispatcher.h"

#include "common/json.h"
#include "common/text.h"
#include "toolworker/jailed/worker/call.h"
#include "toolworker/shared/schema.h"

enum {
	LONGEST_RESULT = 256 << 10 /* a longer text is cut, with a note */
};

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

json_t *dispatcher_check(const Catalogue *catalogue, const char *name, json_t *arguments,
                         GError **error)
{
	const struct tool *tool = catalogue_find(catalogue, name, error);

	if (!tool)
		return NULL;

	json_t *schema = catalogue_schema(catalogue, name);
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

static char *presentable(GString *output)
{
	if (output->len > LONGEST_RESULT) {
		g_string_truncate(output, text_cut(output->str, output->len, LONGEST_RESULT));
		g_string_append_printf(output, "\n[cut at %d KiB]", LONGEST_RESULT >> 10);
	}
	return g_utf8_make_valid(output->str, output->len);
}

json_t *dispatcher_dispatch(const Catalogue *catalogue, const char *name, json_t *arguments,
                            struct workspace *workspace, struct call_extras *extras)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *checked = dispatcher_check(catalogue, name, arguments, &error);

	if (!checked)
		return result_new(OUTCOME_ERROR, "%s", error->message);

	const struct tool *tool = extras->tool = catalogue_find(catalogue, name, NULL);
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
