/* What the compiler and the linker were asked for is in the programs. */
#include "tests/support/scratch.h"

static void release_builds_are_hardened(void **state)
{
	if (!IS_RELEASE)
		skip_because("this is not a release build");
	need_program("readelf");
	for (const char *const *program =
	             WORDS(PROGRAM("toolworker"), PROGRAM("agentd"), PROGRAM("agentctl"),
	                   BUILD_DIR "/libexec/agentd-injector");
	     *program; program++) {
		const char *elf =
			run_program(*state, WORDS("readelf", "--wide", "--program-headers",
		                                  "--dynamic", "--dyn-syms", *program))
				.out;

		for (const char *const *mark =
		             WORDS("\\(FLAGS_1\\).* PIE", "GNU_RELRO", "\\(FLAGS\\).* BIND_NOW",
		                   "GNU_STACK.* RW ", "__stack_chk_fail", " __[a-z]+_chk@");
		     *mark; mark++)
			if (!g_regex_match_simple(*mark, elf, 0, 0))
				fail_msg("%s lacks %s", *program, *mark);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(release_builds_are_hardened) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
