#include "toolworker/shared/catalogue.h"

#include "common/json.h"
#include "common/meta.h"
#include "common/text.h"
#include "common/tool_names.h"
#include "toolworker/shared/schema.h"

struct Catalogue {
	GPtrArray *tools;
	json_t *definitions; /* in the same order */
	bool frozen;
	size_t adopted; /* they come last */
};

Catalogue *catalogue_new(void)
{
	Catalogue *catalogue = g_new(Catalogue, 1);

	*catalogue = (Catalogue){ g_ptr_array_new(), json_array() };
	return catalogue;
}

Catalogue *catalogue_extend(const Catalogue *base)
{
	Catalogue *catalogue = g_new(Catalogue, 1);

	*catalogue = (Catalogue){ g_ptr_array_copy(base->tools, NULL, NULL),
		                  json_copy(base->definitions) };
	return catalogue;
}

void catalogue_free(Catalogue *catalogue)
{
	g_ptr_array_unref(catalogue->tools);
	json_decref(catalogue->definitions);
	g_free(catalogue);
}

static json_t *definition_of(const Catalogue *catalogue, const char *name)
{
	json_t *definition;
	size_t i;

	json_array_foreach (catalogue->definitions, i, definition)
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

static bool may_add(const Catalogue *catalogue, const struct tool *tool, GError **error)
{
	size_t length = strlen(tool->name);

	if (catalogue->frozen)
		return failure(error, "the definitions have already been handed out");
	if (length == 0 || length > LONGEST_TOOL_NAME ||
	    strspn(tool->name, TOOL_NAME_CHARACTERS) != length)
		return failure(error, "a name is 1 to %d letters, digits, _ and -",
		               LONGEST_TOOL_NAME);
	if (definition_of(catalogue, tool->name))
		return failure(error, "there is already a tool of that name");
	if (!tool->description || !tool->run || !(tool->params || tool->schema))
		return failure(error,
		               "it needs a description, a handler, and parameters or a schema");
	return true;
}

bool catalogue_add(Catalogue *catalogue, const struct tool *tool, GError **error)
{
	if (!tool->name)
		return failure(error, "cannot register a tool that has no name");
	if (!may_add(catalogue, tool, error))
		return failure_within(error, "cannot register '%s'", tool->name);

	json_auto_t *schema = schema_of(tool, error);

	if (!schema)
		return failure_within(error, "cannot register '%s': bad schema", tool->name);
	g_ptr_array_add(catalogue->tools, (void *)tool);
	json_array_append_new(catalogue->definitions, define(tool, schema));
	return true;
}

bool catalogue_add_many(Catalogue *catalogue, const struct tool *const *tools, GError **error)
{
	size_t before = catalogue->tools->len;

	for (; tools && *tools; tools++)
		if (!catalogue_add(catalogue, *tools, error)) {
			g_ptr_array_set_size(catalogue->tools, before);
			while (json_array_remove(catalogue->definitions, before) == 0)
				continue;
			return false;
		}
	return true;
}

/* By name, so that the list does not depend on which server was quickest. */
void catalogue_adopt(Catalogue *catalogue, const struct tool *tool, json_t *schema)
{
	const struct tool *const *tools = (const struct tool *const *)catalogue->tools->pdata;
	size_t place = catalogue->tools->len - catalogue->adopted++;

	while (place < catalogue->tools->len && strcmp(tools[place]->name, tool->name) < 0)
		place++;
	g_ptr_array_insert(catalogue->tools, place, (void *)tool);
	json_array_insert_new(catalogue->definitions, place, define(tool, schema));
}

json_t *catalogue_definitions(Catalogue *catalogue)
{
	catalogue->frozen = true;
	return catalogue->definitions;
}

const char **catalogue_names(const Catalogue *catalogue)
{
	const char **names = g_new0(const char *, catalogue->tools->len + 1);

	for (size_t i = 0; i < catalogue->tools->len; i++)
		names[i] = ((const struct tool *)catalogue->tools->pdata[i])->name;
	return names;
}

const struct tool *catalogue_find(const Catalogue *catalogue, const char *name, GError **error)
{
	const struct tool *const *tools = (const struct tool *const *)catalogue->tools->pdata;

	for (size_t i = 0; i < catalogue->tools->len; i++)
		if (text_equal(tools[i]->name, name))
			return tools[i];

	g_autofree const char **names = catalogue_names(catalogue);
	g_autofree char *listed = g_strjoinv(", ", (char **)names);

	failure(error, "Error: Unknown tool '%.200s'. Available: [%s]", name, listed);
	return NULL;
}

json_t *catalogue_schema(const Catalogue *catalogue, const char *name)
{
	return json_object_get(definition_of(catalogue, name), "inputSchema");
}

const char *catalogue_subject(const Catalogue *catalogue, const char *name, json_t *arguments)
{
	json_t *meta = json_object_get(definition_of(catalogue, name), "_meta");

	return json_get_text(arguments, json_get_text(meta, META_SUBJECT));
}
