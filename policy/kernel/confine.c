#include "policy/kernel/confine.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/landlock.h"

bool become_user(uid_t uid, gid_t gid, GError **error)
{
	return geteuid() != 0 ||
	       ((uid == 0 || setgroups(0, NULL) == 0) && setresgid(gid, gid, gid) == 0 &&
	        setresuid(uid, uid, uid) == 0) ||
	       failure_errno(error, "cannot become user %u", uid);
}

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

/* Landlock ties a grant to an inode, and a VPN replaces resolv.conf and hosts. So the grants are on
 * the folders where they are replaced. */
static bool grant_resolver(int ruleset, GError **error)
{
	for (const char *const *file = WORDS("/etc/resolv.conf", "/etc/hosts"); *file; file++) {
		g_autofree char *target = path_resolve(*file), *folder = g_path_get_dirname(target);

		/* Not all of /run for the sake of /run/resolv.conf. */
		landlock_grant(ruleset, strchr(folder + 1, '/') ? folder : target, GRANT_READ,
		               NULL);
	}
	for (const char *const *folder =
	             WORDS("/run/NetworkManager", "/run/resolvconf", "/run/systemd/resolve");
	     *folder; folder++)
		landlock_grant(ruleset, *folder, GRANT_READ,
		               NULL); /* it may be closed to this user */
	return grant_all(ruleset,
	                 WORDS("/etc", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/nix/store"),
	                 GRANT_READ, error);
}

bool confine(const struct confinement *confinement, GError **error)
{
	auto_fd int ruleset = -1;

	if (landlock_begin(confinement->syscalls & SYSCALLS_UNIX, &ruleset, error) &&
	    grant_all(ruleset, confinement->read, GRANT_READ, error) &&
	    grant_all(ruleset, confinement->write, GRANT_READ | GRANT_WRITE, error) &&
	    grant_all(ruleset, confinement->sockets, GRANT_CONNECT, error) &&
	    (!confinement->resolves_names || grant_resolver(ruleset, error)) &&
	    drop_capabilities(error) && forbid_new_privileges(error) &&
	    landlock_enforce(ruleset, error) && syscalls_allow_only(confinement->syscalls, error))
		return true;
	return failure_within(error, "cannot confine this process");
}
