/* Any bytes as a package manager's settings, on their way into the jail. */
#include "policy/logins.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
	g_autofree char *kept = settings_without_logins(text);
	g_autofree char *xml = xml_without_logins(text);
	g_auto(GStrv) lines = g_strsplit(kept, "\n", -1);

	for (char **line = lines; *line; line++)
		assert(!holds_login(*line));
	assert(strlen(xml) <= strlen(text));
	return 0;
}
