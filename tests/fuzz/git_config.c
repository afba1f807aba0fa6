/* Any bytes as what a call wrote to git's configuration, or to a file that points at it. */
#include "policy/git_config.h"

#include "policy/guards.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static Policy *policy;
	g_autoptr(GString) text = g_string_new_len((const char *)data, size);
	g_autoptr(GString) half = g_string_new_len((const char *)data, size / 2);
	g_autofree char *exact = g_memdup2(text->str, size + 1);
	g_autoptr(GTree) settings G_GNUC_UNUSED = git_config_parse(exact, size);

	policy = policy ?: policy_load(NULL, NULL);

	g_autoptr(GString) repaired G_GNUC_UNUSED =
		guard_repair_config(policy, ".git/config", half, text);

	for (const char *const *path = WORDS(".git/config", "sub/.git"); *path; path++) {
		g_autofree char *detail = NULL;
		struct guard guard = guard_of_change(policy, *path, half, text, &detail);

		assert(!guard.rule == !guard.reason);
		assert(!detail || g_utf8_validate(detail, -1, NULL));
	}
	return 0;
}
