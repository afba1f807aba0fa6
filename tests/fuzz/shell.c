/* Judges any bytes as a command, and as a git configuration file. Nothing is run. */
#include <assert.h>
#include <stdint.h>

#include "policy/git_config.h"
#include "policy/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct place place = { "/home/user/project", "/home/user/project",
		                            "/home/user" };
	static Policy *policy;

	if (!policy)
		policy = policy_load(NULL, NULL);

	g_autoptr(GString) text = g_string_new_len((const char *)data, size);
	g_autofree char *command = g_strdup(text->str); /* of the exact size, for ASan */
	auto_ruling struct ruling ruling = policy_judge(policy, "bash", command, &place);

	if (ruling.verdict != VERDICT_ALLOW)
		assert(policy_reason(policy, ruling.rule) &&
		       g_utf8_validate(ruling.detail, -1, NULL));

	GTree *settings = git_config_parse(text->str, text->len);

	g_clear_pointer(&settings, g_tree_unref);
	return 0;
}
