#include "common/keyfile.h"

#include "common/text.h"

GKeyFile *keyfile_parse(const char *name, const char *text, size_t length, GError **error)
{
	g_autoptr(GKeyFile) file = g_key_file_new();

	if (!g_utf8_validate_len(text, length, NULL))
		failure(error, "%s is not UTF-8 text; save it as UTF-8", name);
	else if (!g_key_file_load_from_data(file, text_skip_bom(text), -1, G_KEY_FILE_NONE, error))
		failure_within(error, "%s", name);
	else
		return g_steal_pointer(&file);
	return NULL;
}

GKeyFile *keyfile_load(const char *path, GError **error)
{
	g_autofree char *text = NULL;
	size_t length;

	if (!g_file_get_contents(path, &text, &length, error))
		return NULL;
	return keyfile_parse(path, text, length, error);
}
