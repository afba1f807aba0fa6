#include "common/json.h"

#include <string.h>

#include "common/files.h"

const char *json_as_text(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_as_text(json_object_get(object, key));
}

json_int_t json_get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

bool json_is_shallow(json_t *value, int levels)
{
	const char *name;
	json_t *inner;
	size_t i;

	if (levels < 0)
		return false;
	json_array_foreach (value, i, inner)
		if (!json_is_shallow(inner, levels - 1))
			return false;
	json_object_foreach (value, name, inner)
		if (!json_is_shallow(inner, levels - 1))
			return false;
	return true;
}

size_t json_footprint(json_t *value)
{
	size_t i, bytes = json_string_length(value) + (json_is_object(value) ? 250 : 100);
	const char *name;
	json_t *inner;

	json_array_foreach (value, i, inner)
		bytes += json_footprint(inner);
	json_object_foreach (value, name, inner)
		bytes += strlen(name) + json_footprint(inner);
	return bytes;
}

json_t *meta_get(const json_t *message, const char *key)
{
	return json_object_get(json_object_get(message, "_meta"), key);
}

json_t *json_from_bytes(const char *bytes, size_t length)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, length);

	return json_string_nocheck(valid);
}

json_t *json_from_text(const char *text)
{
	return text ? json_from_bytes(text, strlen(text)) : NULL;
}

static int append_piece(const char *piece, size_t length, void *out)
{
	g_string_append_len(out, piece, length);
	return 0;
}

void json_append(GString *out, const json_t *value)
{
	json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

bool json_write_line(int fd, json_t *value)
{
	g_autoptr(GString) line = g_string_new(NULL);

	json_append(line, value);
	json_decref(value);
	g_string_append_c(line, '\n');
	return write_all(fd, line->str, line->len);
}
