/* The input is a path, a line feed, and an ignore file. Rules must mean the same in any folder. */
#include "toolworker/shared/walk/ignore.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = input_text(data, size);
	g_auto(GStrv) parts = g_strsplit(text, "\n", 2);

	if (g_strv_length(parts) < 2 || !*parts[0])
		return 0;

	g_autoptr(Ignore) top = ignore_parse(NULL, "", parts[1]);
	g_autoptr(Ignore) nested = ignore_parse(NULL, "folder", parts[1]);
	g_autofree char *below = g_strconcat("folder/", parts[0], NULL);

	g_assert(ignore_check(top, parts[0], size % 2) == ignore_check(nested, below, size % 2));
	return 0;
}
