/* Any bytes as a package manager's settings, or a line of ssh's, on their way into the jail. */
#include "policy/logins.h"
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/launcher/ssh.h"

static void check_ssh_line(const char *line)
{
	const char *arguments;
	g_autofree char *keyword = ssh_line_split(line, &arguments);

	if (keyword && ssh_line_is_harmless(keyword, arguments))
		assert(!strstr(keyword, "command") && !strstr(keyword, "env") &&
		       !(text_equal(keyword, "match") && strstr(line, " exec ")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
	g_autofree char *kept = settings_without_logins(text);
	g_autofree char *xml = xml_without_logins(text);
	g_auto(GStrv) lines = g_strsplit(kept, "\n", -1);

	for (char **line = lines; *line; line++)
		assert(!holds_login(*line));
	check_ssh_line(text);
	assert(strlen(xml) <= strlen(text));
	return 0;
}
