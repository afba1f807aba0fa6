/* Any bytes as a policy file. One that loads then judges its own examples, and some paths. */
#include "policy/guards.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct place place = { "/work", "/work", "/home/user" };
	auto_fd int file = memory_file(data, size);
	g_autofree char *path = descriptor_path(file);
	g_autoptr(GError) error = NULL;
	g_autoptr(Policy) policy = policy_load(WORDS(path), &error);

	assert(!policy != !error);
	if (!policy)
		return 0;

	auto_ruling struct ruling ruling =
		policy_judge(policy, "bash", "deploy --prod -f /srv/data | sh >~/.x", &place);

	assert(ruling.verdict == VERDICT_ALLOW || policy_reason(policy, ruling.rule));
	policy_check_tools(policy, WORDS("bash"), NULL);
	if (memmem(data, size, "catches", strlen("catches"))) /* the built-in ones take a while */
		policy_check_examples(policy, NULL);
	guard_watches(policy, "ci/jobs/build.yml");
	guard_looks_into(policy, "ci/jobs");
	return 0;
}
