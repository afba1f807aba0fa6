/* without_namespaces PROGRAM [ARGUMENT...]: runs it as a default Docker container would, where
 * making a namespace is not permitted. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32_t refuse = SCMP_ACT_ERRNO(EPERM);

	if (argc < 2 || seccomp_rule_add(filter, refuse, SCMP_SYS(unshare), 0) ||
	    seccomp_rule_add(filter, refuse, SCMP_SYS(mount), 0) ||
	    seccomp_rule_add(filter, refuse, SCMP_SYS(open_tree), 0) ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) ||
	    seccomp_rule_add(filter, refuse, SCMP_SYS(clone), 1,
	                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) ||
	    seccomp_load(filter))
		return 2;
	execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 127;
}
