/* Reads any text as a SKILL.md. */
#include "toolworker/jailed/files/front_matter.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_utf8_make_valid((const char *)data, size);
	g_autofree char *description = front_matter_text(text, "description");

	assert(!description ||
	       (!strchr(description, '\n') && g_utf8_validate(description, -1, NULL)));
	return 0;
}
