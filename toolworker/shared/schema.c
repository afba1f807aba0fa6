#include "toolworker/shared/schema.h"

#include <math.h>

#include "common/json.h"
#include "common/text.h"

static const char *const param_types[] = {
	[PARAM_string] = "string", [PARAM_bytes] = "string", [PARAM_count] = "integer",
	[PARAM_number] = "number", [PARAM_flag] = "boolean",
};

static const char *const json_types[] = {
	[JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
	[JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
	[JSON_FALSE] = "boolean",   [JSON_NULL] = "null",   NULL,
};

static const struct {
	const char *keyword;
	const char *type; /* of its own value; null for any */
} keywords[] = {
	{ "type" },
	{ "properties", "object" },
	{ "required", "array" },
	{ "additionalProperties", "boolean" },
	{ "items", "object" },
	{ "enum", "array" },
	{ "default" },
	{ "minimum", "number" },
	{ "maximum", "number" },
	{ "minLength", "integer" },
	{ "maxLength", "integer" },
	{ "minItems", "integer" },
	{ "maxItems", "integer" },
	{ "pattern", "string" },
	/* These only describe. */
	{ "description", "string" },
	{ "title" },
	{ "format" },
	{ "examples" },
	{ "$schema" },
	{ "$id" },
	{ "$comment" },
};

json_t *schema_from_params(const struct param *params)
{
	json_t *properties = json_object(), *required = json_array();

	for (const struct param *param = params; param->name; param++) {
		json_t *property = json_pack("{s:s, s:s}", "type", param_types[param->type],
		                             "description", param->description);
		g_autofree char *choices = g_strconcat("[", param->choices, "]", NULL);

		if (param->type == PARAM_count)
			json_object_set_new(property, "minimum", json_integer(0));
		if (param->choices)
			json_object_set_new(property, "enum", json_loads(choices, 0, NULL));
		if (param->fallback)
			json_object_set_new(property, "default",
			                    json_loads(param->fallback, JSON_DECODE_ANY, NULL)
			                            ?: json_null());
		if (param->required)
			json_array_append_new(required, json_string(param->name));
		json_object_set_new(properties, param->name, property);
	}
	return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties,
	                 "required", required, "additionalProperties", false);
}

static bool has_type(const json_t *value, const char *type)
{
	return text_equal(json_types[json_typeof(value)], type) ||
	       (json_is_integer(value) && text_equal(type, "number"));
}

/* `type` is one name or a list of them. */
static json_t *types_of(json_t *schema)
{
	json_t *type = json_object_get(schema, "type");

	return json_is_array(type) ? json_incref(type) : json_pack("[O*]", type);
}

static bool keyword_is_usable(const char *keyword, json_t *value, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
		if (text_equal(keyword, keywords[i].keyword))
			return !keywords[i].type || has_type(value, keywords[i].type) ||
			       failure(error, "'%s' must be of type %s", keyword, keywords[i].type);
	return failure(error, "the keyword '%s' is not supported", keyword);
}

bool schema_is_usable(json_t *schema, GError **error)
{
	json_auto_t *types = types_of(schema);
	const char *key, *pattern = json_get_text(schema, "pattern");
	g_autoptr(GRegex) regex = NULL;
	json_t *value;
	size_t i;

	if (!json_is_object(schema))
		return failure(error, "a schema must be an object");
	json_object_foreach (schema, key, value)
		if (!keyword_is_usable(key, value, error))
			return false;
	json_array_foreach (types, i, value)
		if (!g_strv_contains(json_types, json_as_text(value) ?: ""))
			return failure(error, "'%s' is not a type", json_as_text(value) ?: "");
	json_array_foreach (json_object_get(schema, "required"), i, value)
		if (!json_as_text(value))
			return failure(error, "'required' must list names");
	if (pattern && !(regex = g_regex_new(pattern, 0, 0, error)))
		return false;
	json_object_foreach (json_object_get(schema, "properties"), key, value)
		if (!schema_is_usable(value, error))
			return failure_within(error, "%s", key);
	if ((value = json_object_get(schema, "items")) && !schema_is_usable(value, error))
		return failure_within(error, "items");

	json_t *fallback = json_object_get(schema, "default");
	json_auto_t *fitted = fallback ? schema_apply(schema, fallback, NULL) : json_null();

	return fitted || failure(error, "its default does not fit it");
}

/* Models often send "50" for 50, and 50.0 too. */
static json_t *convert(json_t *value, const char *type)
{
	json_auto_t *meant = json_as_text(value)
	                             ? json_loads(json_as_text(value), JSON_DECODE_ANY, NULL)
	                             : json_incref(value);
	double real = json_real_value(meant);

	if (json_is_real(meant) && text_equal(type, "integer") && fabs(real) < 0x1p53 &&
	    real == (double)(json_int_t)real)
		return json_integer(real);
	return meant && has_type(meant, type) ? json_incref(meant) : NULL;
}

static char *show(const json_t *value)
{
	GString *text = g_string_new(NULL);

	json_append(text, value);
	return g_string_free(g_string_truncate(text, text_cut(text->str, text->len, 200)), false);
}

static json_t *apply_type(json_t *schema, json_t *value, const char *name, GError **error)
{
	json_auto_t *types = types_of(schema);
	json_t *type, *converted;
	size_t i;

	if (json_array_size(types) == 0)
		return json_incref(value);
	json_array_foreach (types, i, type)
		if (has_type(value, json_as_text(type)))
			return json_incref(value);
	json_array_foreach (types, i, type)
		if ((converted = convert(value, json_as_text(type))))
			return converted;

	g_autofree char *given = show(value);

	failure(error, "'%s' must be of type %s, not %s", name,
	        json_as_text(json_array_get(types, 0)), given);
	return NULL;
}

static bool within(json_t *schema, const char *low, const char *high, double amount,
                   const char *unit, const char *name, GError **error)
{
	json_t *least = json_object_get(schema, low), *most = json_object_get(schema, high);

	if (least && amount < json_number_value(least))
		return failure(error, "'%s' must be at least %g%s%s", name,
		               json_number_value(least), unit,
		               *unit ? plural(json_number_value(least)) : "");
	if (most && amount > json_number_value(most))
		return failure(error, "'%s' must be at most %g%s%s", name, json_number_value(most),
		               unit, *unit ? plural(json_number_value(most)) : "");
	return true;
}

static bool is_listed(json_t *choices, json_t *value, const char *name, GError **error)
{
	json_t *choice;
	size_t i;

	json_array_foreach (choices, i, choice)
		if (json_equal(choice, value))
			return true;

	g_autofree char *listed = show(choices);

	return failure(error, "'%s' must be one of %s", name, listed);
}

/* g_utf8_strlen() would stop at a NUL. */
static size_t count_characters(const json_t *string)
{
	const char *bytes = json_string_value(string);
	size_t count = 0;

	for (size_t i = json_string_length(string); i > 0; i--)
		count += (bytes[i - 1] & 0xc0) != 0x80;
	return count;
}

static bool meets_bounds(json_t *schema, json_t *value, const char *name, GError **error)
{
	json_t *choices = json_object_get(schema, "enum");
	const char *pattern = json_get_text(schema, "pattern"), *text = json_string_value(value);

	if (choices && !is_listed(choices, value, name, error))
		return false;
	if (json_is_number(value))
		return within(schema, "minimum", "maximum", json_number_value(value), "", name,
		              error);
	if (json_is_array(value))
		return within(schema, "minItems", "maxItems", json_array_size(value), " item", name,
		              error);
	if (text && pattern &&
	    !(json_as_text(value) &&
	      g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0)))
		return failure(error, "'%s' must match %s", name, pattern);
	return !text || within(schema, "minLength", "maxLength", count_characters(value),
	                       " character", name, error);
}

static json_t *apply(json_t *schema, json_t *value, const char *name, GError **error);

static bool refuse_unknown(json_t *properties, const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	const char *key;
	json_t *property;

	json_object_foreach (properties, key, property)
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", key);
	return failure(error, "there is no argument '%.100s'; it takes [%s]", name, known->str);
}

static bool apply_members(json_t *schema, json_t *given, json_t *fitted, GError **error)
{
	json_t *properties = json_object_get(schema, "properties"), *value;
	const char *key;
	size_t i;

	json_object_foreach (given, key, value) {
		json_t *property = json_object_get(properties, key);

		if (!property && json_is_false(json_object_get(schema, "additionalProperties")))
			return refuse_unknown(properties, key, error);
		/* A null that the schema has no use for means "left out". */
		if (json_is_null(value))
			json_object_set_new(fitted, key, apply(property, value, key, NULL));
		else if (json_object_set_new(fitted, key, apply(property, value, key, error)) < 0)
			return false;
	}
	json_object_foreach (properties, key, value)
		if (!json_object_get(fitted, key))
			json_object_set(fitted, key, json_object_get(value, "default"));
	json_array_foreach (json_object_get(schema, "required"), i, value)
		if (!json_object_get(fitted, json_as_text(value)))
			return failure(error, "'%s' is required", json_as_text(value));
	return true;
}

static bool apply_items(json_t *schema, json_t *given, json_t *fitted, const char *name,
                        GError **error)
{
	json_t *items = json_object_get(schema, "items"), *item;
	size_t i;

	json_array_foreach (given, i, item) {
		g_autofree char *place = g_strdup_printf("%s[%zu]", name, i);

		if (json_array_append_new(fitted, apply(items, item, place, error)) < 0)
			return false;
	}
	return true;
}

static json_t *apply(json_t *schema, json_t *value, const char *name, GError **error)
{
	json_auto_t *typed = apply_type(schema, value, name, error);

	if (!typed || !meets_bounds(schema, typed, name, error))
		return NULL;
	if (!schema || !(json_is_object(typed) || json_is_array(typed)))
		return json_incref(typed);

	json_auto_t *fitted = json_is_object(typed) ? json_object() : json_array();
	bool fits = json_is_object(typed) ? apply_members(schema, typed, fitted, error)
	                                  : apply_items(schema, typed, fitted, name, error);

	return fits ? json_incref(fitted) : NULL;
}

json_t *schema_apply(json_t *schema, json_t *arguments, GError **error)
{
	return apply(schema, arguments, "arguments", error);
}
