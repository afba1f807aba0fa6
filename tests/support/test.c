#include "tests/support/test.h"

#include <signal.h>

__attribute__((constructor)) static void prepare(void)
{
	signal(SIGPIPE, SIG_IGN);
	/* TEST=PATTERN runs only the tests whose names match. */
	cmocka_set_test_filter(g_getenv("TEST"));
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if (text && (strstr(text, part) != NULL) == wanted)
		return;
	fprintf(stderr, "expected %s\"%s\" in:\n%.4000s\n", wanted ? "" : "no ", part,
	        text ?: "(null)");
	_fail(file, line);
}

char *reference_path(const char *name)
{
	g_autofree char *path = g_build_filename(SOURCE_DIR, "../shared/reference", name, NULL);

	if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
		g_clear_pointer(&path, g_free);
		skip_because("../shared/reference/%s is not part of this project, and is absent",
		             name);
	}
	return g_steal_pointer(&path);
}
