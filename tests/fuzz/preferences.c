/* Any bytes as a package manager's settings, on their way into the jail. */
#include "policy/credentials.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
	g_autofree char *kept = settings_without_credentials(text);
	g_autofree char *xml = xml_without_credentials(text);
	g_auto(GStrv) lines = g_strsplit(kept, "\n", -1);

	for (char **line = lines; *line; line++)
		assert(!holds_credential(*line));
	assert(strlen(xml) <= strlen(text));
	return 0;
}
