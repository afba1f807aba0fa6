#include "common/exec.h"

#include <string.h>

json_t *exec_word_new(const char *bytes)
{
	if (g_utf8_validate(bytes, -1, NULL))
		return json_string(bytes);

	g_autofree char *encoded = g_base64_encode((const unsigned char *)bytes, strlen(bytes));

	return json_pack("{s:s}", "base64", encoded);
}

char *exec_word_bytes(const json_t *word)
{
	const char *encoded = json_get_text(word, "base64");
	size_t length = 0;

	if (!encoded)
		return g_strdup(json_as_text(word));

	g_autofree char *bytes = (char *)g_base64_decode(encoded, &length);

	return memchr(bytes, '\0', length) ? NULL : g_strndup(bytes, length);
}
