/* Any text as a model's answer. No escape sequence but our own styles may reach the terminal. */
#include "agentctl/terminal/markdown.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *bytes = input_text(data, size), *text = g_utf8_make_valid(bytes, -1);
	g_autoptr(GString) rows = g_string_new(NULL), out = g_string_new(NULL);

	assert(markdown_settled(text) <= strlen(text));
	markdown_render(rows, text, strlen(text), 1 + size % 80);
	styled_export(out, rows->str, true);
	assert(g_utf8_validate(out->str, out->len, NULL));
	for (const char *at = out->str; *at; at++)
		if (*at == '\033')
			assert(at[1] == '[' && at[2 + strspn(at + 2, G_CSET_DIGITS ";")] == 'm');
		else
			assert(!g_ascii_iscntrl(*at) || *at == '\n' || *at == '\t');
	return 0;
}
