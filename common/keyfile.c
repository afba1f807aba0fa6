#include "common/keyfile.h"

#include "common/text.h"

static const char *flaw_in(const char *line, size_t length)
{
	if (!g_utf8_validate_len(line, length, NULL))
		return "this is not UTF-8 text; save it as UTF-8";

	g_autofree char *copy = g_strndup(line, length);
	const char *content = text_skip_bom(g_strstrip(copy));

	/* After a comment, that would hide the whole file. */
	if (strchr(content, '\r'))
		return "a line ends in CR alone; save the file with LF or CRLF line endings";
	/* Text that is pasted from a web page has them. */
	if (*content != '#' && strstr(content, "\u00a0"))
		return "this line holds a no-break space; type an ordinary one";
	return NULL;
}

bool keyfile_check_text(const char *name, const char *text, size_t length, GError **error)
{
	for (size_t start = 0, end, number = 1; start < length; start = end + 1, number++) {
		const char *feed = memchr(text + start, '\n', length - start);

		end = feed ? (size_t)(feed - text) : length;

		const char *flaw = flaw_in(text + start, end - start);

		if (flaw)
			return failure(error, "%s:%zu: %s", name, number, flaw);
	}
	return true;
}

GKeyFile *keyfile_parse(const char *name, const char *text, size_t length, GError **error)
{
	g_autoptr(GKeyFile) file = g_key_file_new();

	if (!keyfile_check_text(name, text, length, error))
		return NULL;
	if (g_key_file_load_from_data(file, text_skip_bom(text), -1, G_KEY_FILE_NONE, error))
		return g_steal_pointer(&file);
	failure_within(error, "%s", name);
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
