#include "policy/kernel/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/scope.h"

#define FS(name) LANDLOCK_ACCESS_FS_##name

/* Newer than the headers of the distributions that we build on. */
enum {
	FS_REFER = 1 << 13,
	FS_TRUNCATE = 1 << 14,
	FS_IOCTL_DEV = 1 << 15,
	FS_RESOLVE_UNIX = 1 << 16,
	SCOPE_ABSTRACT_SOCKETS = 1 << 0,
	SCOPE_SIGNALS = 1 << 1,
};

struct ruleset_attr {
	uint64_t files, network, scopes;
};

static const uint64_t rights_on_files =
	FS(EXECUTE) | FS(WRITE_FILE) | FS(READ_FILE) | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX;

static const struct {
	enum grant grant;
	uint64_t rights;
} meanings[] = {
	{ GRANT_READ, FS(READ_FILE) | FS(READ_DIR) },
	{ GRANT_WRITE, FS(WRITE_FILE) | FS(REMOVE_DIR) | FS(REMOVE_FILE) | FS(MAKE_DIR) |
	                       FS(MAKE_REG) | FS(MAKE_SOCK) | FS(MAKE_FIFO) | FS(MAKE_SYM) |
	                       FS_REFER | FS_TRUNCATE },
	{ GRANT_LIST, FS(READ_DIR) },
	{ GRANT_RUN, FS(EXECUTE) },
	{ GRANT_DEVICE, FS(WRITE_FILE) | FS_TRUNCATE | FS_IOCTL_DEV },
	{ GRANT_CONNECT, FS_RESOLVE_UNIX },
};

int landlock_abi(void)
{
	static int abi;

	if (abi <= 0)
		abi = syscall(SYS_landlock_create_ruleset, NULL, 0,
		              LANDLOCK_CREATE_RULESET_VERSION);
	return MAX(abi, 0);
}

static uint64_t known_rights(int abi)
{
	return (FS_REFER - 1) | (abi >= 2 ? FS_REFER : 0) |
	       (abi >= LANDLOCK_ABI_TRUNCATE ? FS_TRUNCATE : 0) | (abi >= 5 ? FS_IOCTL_DEV : 0) |
	       (abi >= LANDLOCK_ABI_UNIX_SOCKETS ? FS_RESOLVE_UNIX : 0);
}

bool landlock_begin(bool any_socket, int *ruleset, GError **error)
{
	int abi = landlock_abi();
	struct ruleset_attr attr = { .files = known_rights(abi) };

	if (abi == 0)
		return failure(error, "this kernel has no Landlock; it takes Linux 5.13 or later, "
		                      "with 'landlock' in the lsm= boot parameter");
	if (abi >= LANDLOCK_ABI_SIGNAL_SCOPE)
		attr.scopes = SCOPE_SIGNALS | (any_socket ? 0 : SCOPE_ABSTRACT_SOCKETS);
	if (any_socket)
		attr.files &= ~(uint64_t)FS_RESOLVE_UNIX;
	*ruleset = syscall(SYS_landlock_create_ruleset, &attr, sizeof attr, 0);
	return *ruleset >= 0 || failure_errno(error, "cannot make a Landlock ruleset");
}

/* Takes over what opening the path gave. */
static bool grant_opened(int ruleset, int opened, const char *path, enum grant grants,
                         GError **error)
{
	auto_fd int fd = opened;
	struct landlock_path_beneath_attr rule = { .parent_fd = fd };
	struct stat status;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return true;
	if (fd < 0 || fstat(fd, &status) < 0)
		return failure_errno(error, "cannot open %s", path);
	for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
		if (grants & meanings[i].grant)
			rule.allowed_access |= meanings[i].rights;
	rule.allowed_access &= known_rights(landlock_abi());
	if (!S_ISDIR(status.st_mode))
		rule.allowed_access &= rights_on_files;
	return !rule.allowed_access || S_ISLNK(status.st_mode) ||
	       syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
	       failure_errno(error, "cannot grant access to %s", path);
}

bool landlock_grant(int ruleset, const char *path, enum grant grants, GError **error)
{
	return grant_opened(ruleset, open(path, O_PATH | O_CLOEXEC), path, grants, error);
}

bool landlock_grant_below(int ruleset, int folder, const char *path, enum grant grants,
                          GError **error)
{
	int fd = openat(folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return (fd < 0 && errno == EACCES) || grant_opened(ruleset, fd, path, grants, error);
}

bool landlock_enforce(int ruleset, GError **error)
{
	return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
	       failure_errno(error, "cannot enforce the Landlock ruleset");
}
