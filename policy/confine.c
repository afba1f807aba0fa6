#include "policy/confine.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/scope.h"
#include "policy/landlock.h"

bool drop_capabilities(GError **error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Ends past the last capability, or at once without CAP_SETPCAP. Then no_new_privs is what
	 * keeps an exec from granting any. */
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
		capability++;
	return syscall(SYS_capset, &header, none) == 0 || failure_errno(error, "capset");
}

bool forbid_new_privileges(GError **error)
{
	return (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 &&
	        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
	       failure_errno(error, "prctl");
}

static bool grant_all(int ruleset, const char *const *paths, enum grant grants, GError **error)
{
	for (; paths && *paths; paths++)
		if (!landlock_grant(ruleset, *paths, grants, error))
			return false;
	return true;
}

bool confine(const struct confinement *confinement, GError **error)
{
	auto_fd int ruleset = -1;

	if (landlock_begin(confinement->syscalls & SYSCALLS_UNIX, &ruleset, error) &&
	    grant_all(ruleset, confinement->read, GRANT_READ, error) &&
	    grant_all(ruleset, confinement->write, GRANT_READ | GRANT_WRITE, error) &&
	    grant_all(ruleset, confinement->sockets, GRANT_CONNECT, error) &&
	    drop_capabilities(error) && forbid_new_privileges(error) &&
	    landlock_enforce(ruleset, error) && syscalls_allow_only(confinement->syscalls, error))
		return true;
	return failure_within(error, "cannot confine this process");
}
