/* Takes any bytes as keys typed during a turn. */
#include "agentctl/terminal/typeahead.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) unread = g_string_new_len((const char *)data, size);
	g_autoptr(GString) draft = g_string_new(NULL), rows = g_string_new(NULL);
	struct typeahead typeahead = { unread, draft };

	while (typeahead_next(&typeahead) != KEY_NONE)
		continue;
	typeahead_draw(&typeahead, rows);
	assert(!strchr(rows->str, '\033') && strlen(draft->str) == draft->len);
	return 0;
}
