/* The seccomp profile in deploy/, loaded as a container runtime would. Given a command, this
 * program runs it under the profile. */
#include <seccomp.h>
#include <sys/syscall.h>

#include "tests/support/agentctl.h"

#define PROFILE SOURCE_DIR "/deploy/kubernetes/jail/seccomp.json"
#define CONFINED BUILD_DIR "/tests/deploy_profile"

static bool load_profile(void)
{
	json_auto_t *profile = json_load_file(PROFILE, 0, NULL);
	scmp_filter_ctx filter =
		seccomp_init(SCMP_ACT_ERRNO(json_get_integer(profile, "defaultErrnoRet")));
	json_t *rule, *name;
	size_t i, j;

	json_array_foreach (json_object_get(profile, "syscalls"), i, rule)
		json_array_foreach (json_object_get(rule, "names"), j, name)
			seccomp_rule_add(filter, SCMP_ACT_ALLOW,
			                 seccomp_syscall_resolve_name(json_string_value(name)), 0);

	bool loaded = profile && seccomp_load(filter) == 0;

	seccomp_release(filter);
	return loaded;
}

static void the_profile_is_in_force(void **state)
{
	const char *unlisted = format("%d", SYS_syslog); /* whose action 0 does nothing */

	assert_contains(run_program(*state, WORDS(CONFINED, HELPER("syscall"), unlisted)).out,
	                "ENOSYS");
}

static void the_full_jail_works_under_it(void **state)
{
	const char *pod = "--remote=" CONFINED " " PROGRAM("toolworker") " --stdio --workspace .";

	need_namespaces();
	assert_contains(assert_exits(agentctl(*state, pod, "call", "bash",
	                                      "command=git init -q && echo made >file"),
	                             EXIT_DONE)
	                        .out,
	                "A file");
	assert_contains(agentctl(*state, pod, "call", "grep", "pattern=made").out, "file:1");
	assert_exits(agentctl(*state, pod, "undo"), EXIT_DONE);
	assert_false(file_exists(*state, "file"));
	assert_contains(agentctl(*state, pod, "audit", "--verify").out, "intact");
	assert_exits(agentctl(*state, pod, "status"), EXIT_DONE);
	assert_exits(agentctl(*state, pod, "doctor"), EXIT_DONE);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_profile_is_in_force),
		scratch_test(the_full_jail_works_under_it),
	};

	if (argc == 1)
		return cmocka_run_group_tests(tests, NULL, NULL);
	if (load_profile())
		execv(argv[1], argv + 1);
	perror("cannot run under " PROFILE);
	return EXIT_FAILED;
}
