/* Judges any bytes as a command. Nothing is run. */
#include "policy/policy.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct place place = { "/home/user/project", "/home/user/project",
		                            "/home/user" };
	static Policy *policy;

	if (!policy)
		policy = policy_load(NULL, NULL);

	g_autofree char *command = input_text(data, size);
	auto_ruling struct ruling ruling = policy_judge(policy, "bash", command, &place);

	if (ruling.verdict != VERDICT_ALLOW)
		assert(policy_reason(policy, ruling.rule) &&
		       g_utf8_validate(ruling.detail, -1, NULL));
	return 0;
}
