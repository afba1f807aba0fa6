#include "toolworker/host/launcher/script_header.h"

#include "common/text.h"
#include "toolworker/shared/schema.h"

#define BLANKS " \t"

static char *take_word(const char **text)
{
	const char *start = *text + strspn(*text, BLANKS);
	size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	*text = start + length + strspn(start + length, BLANKS);
	return g_strndup(start, length);
}

static bool take_default(const char **text, json_t *property, GError **error)
{
	json_error_t where;
	json_auto_t *value = json_loads(*text, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &where);

	if (!value)
		return failure(error, "a default is written as JSON, such as 10, true or \"text\"");
	*text += where.position;

	json_auto_t *schema =
		json_pack("{s:s, s:{s:O}}", "type", "object", "properties", "default", property);
	json_auto_t *given = json_pack("{s:O}", "default", value);
	json_auto_t *fitted = schema_apply(schema, given, error);

	return fitted && json_object_update(property, fitted) == 0;
}

static bool parse_argument(const char *text, json_t *schema, GError **error)
{
	g_autofree char *name = take_word(&text), *type = take_word(&text),
			*mark = take_word(&text);
	json_t *properties = json_object_get(schema, "properties");
	json_auto_t *property = json_pack("{s:s}", "type", type);
	bool has_default = !*mark && *text == '=';

	if (!*name || !*type)
		return failure(error, "write @arg NAME TYPE: DESCRIPTION");
	if (json_object_get(properties, name))
		return failure(error, "the argument %s is declared twice", name);
	if (!g_strv_contains(WORDS("string", "integer", "number", "boolean"), type))
		return failure(error, "the type '%s' is not string, integer, number or boolean",
		               type);
	text += has_default;
	if (has_default && !take_default(&text, property, error))
		return false;
	text += strspn(text, BLANKS);
	if ((*mark && !text_equal(mark, "optional")) || *text != ':' || text_is_blank(text + 1))
		return failure(error,
		               "after the type comes '= DEFAULT' or 'optional' if need be, then "
		               "': DESCRIPTION'");
	text += 1 + strspn(text + 1, BLANKS);
	json_object_set_new(property, "description", json_from_text(text));
	json_object_set(properties, name, property);
	if (!has_default && !*mark)
		json_array_append_new(json_object_get(schema, "required"), json_string(name));
	return true;
}

static bool parse_line(const char *line, json_t *header, GString *description, GError **error)
{
	if (g_str_has_prefix(line, "@arg ") || g_str_has_prefix(line, "@arg\t"))
		return parse_argument(line + strlen("@arg"), json_object_get(header, "schema"),
		                      error);
	if (text_equal(line, "@read-only"))
		return json_object_set_new(header, "read_only", json_true()) == 0;
	if (line[0] == '@')
		return failure(error, "'%.40s' is neither @arg nor @read-only", line);
	if (!g_str_has_prefix(line, "shellcheck ") && !g_str_has_prefix(line, "-*-"))
		g_string_append_printf(description, "%s\n", line);
	return true;
}

/* Null if the line is not a comment. */
static char *comment_in(char *line)
{
	size_t marker = line[0] == '#' ? 1 : g_str_has_prefix(line, "//") ? 2 : 0;

	return marker ? g_strstrip(line + marker) : NULL;
}

json_t *header_parse(const char *text, GError **error)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(GString) description = g_string_new(NULL);
	json_auto_t *header = json_pack("{s:{s:s, s:{}, s:[], s:b}}", "schema", "type", "object",
	                                "properties", "required", "additionalProperties", false);
	size_t i = g_str_has_prefix(text, "#!");

	while (lines[i] && text_is_blank(lines[i]))
		i++;
	for (const char *comment; lines[i] && (comment = comment_in(lines[i])); i++)
		if (!parse_line(comment, header, description, error)) {
			failure_within(error, "%zu", i + 1);
			return NULL;
		}
	json_object_set_new(header, "description", json_from_text(g_strstrip(description->str)));
	return json_incref(header);
}
