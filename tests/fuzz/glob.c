/* The input is a glob, a line feed, and a path. No shortcut of the search may lose a match. */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/jailed/search/globs.h"

static void check_shortcuts(const Wildcard *wildcard, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	struct ends ends = wildcard_ends(wildcard);

	g_assert(!ends.first || ends.first == name[0]);
	g_assert(!ends.last || ends.last == name[strlen(name) - 1]);
	for (slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		g_autofree char *folder = g_strndup(path, slash - path);

		g_assert(wildcard_reaches_below(wildcard, folder));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = input_text(data, size);
	g_auto(GStrv) parts = g_strsplit(text, "\n", 2);
	g_autoptr(Globs) globs = globs_new();

	if (g_strv_length(parts) < 2 || !globs_add(globs, ".", parts[0], size % 2, NULL))
		return 0;
	globs_any(globs, wildcard_names, parts[1]);
	for (size_t i = 0; i < globs->len; i++)
		if (wildcard_fits(globs->pdata[i], parts[1]))
			check_shortcuts(globs->pdata[i], parts[1]);
	return 0;
}
