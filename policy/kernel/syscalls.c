#include "policy/kernel/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/scope.h"

/* Names that this architecture or this libseccomp lacks are passed over. */
static const struct {
	enum syscalls list;
	const char *names;
} unconditional[] = {
	{ SYSCALLS_BASE,
	  "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
	  "close_range dup dup2 dup3 fcntl flock fstat newfstatat statx fstatfs fsync fdatasync "
	  "ftruncate pipe pipe2 splice sendfile "
	  "accept accept4 shutdown sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg getsockopt "
	  "setsockopt getsockname getpeername "
	  "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	  "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
	  "timerfd_gettime "
	  "brk mmap mremap munmap mprotect madvise getrandom "
	  "futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu "
	  "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time alarm setitimer "
	  "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigtimedwait rt_sigpending sigaltstack tgkill "
	  "restart_syscall "
	  "getpid getppid gettid getuid geteuid getgid getegid getgroups getrlimit getrusage uname "
	  "sysinfo prctl seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
	  "exit exit_group" },
	{ SYSCALLS_READ,
	  "stat lstat statfs access faccessat faccessat2 readlink readlinkat getdents getdents64 "
	  "getcwd chdir fchdir fadvise64 readahead getxattr lgetxattr fgetxattr listxattr llistxattr "
	  "flistxattr inotify_init inotify_init1 inotify_add_watch inotify_rm_watch" },
	{ SYSCALLS_WRITE,
	  "umask mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink "
	  "symlinkat truncate fallocate copy_file_range sync_file_range syncfs memfd_create msync" },
	{ SYSCALLS_METADATA,
	  "chown lchown fchown fchownat utime utimes futimesat utimensat setxattr lsetxattr "
	  "fsetxattr removexattr lremovexattr fremovexattr" },
	{ SYSCALLS_OPENAT2, "openat2" },
	{ SYSCALLS_FORK,
	  "fork vfork wait4 waitid kill pidfd_open pidfd_send_signal setsid setpgid getpgid" },
	{ SYSCALLS_PROGRAMS,
	  "execve execveat arch_prctl personality ptrace process_vm_readv process_vm_writev "
	  "getpgrp getsid getresuid getresgid capget capset setuid setgid setreuid setregid "
	  "setresuid setresgid setfsuid setfsgid setgroups setrlimit getpriority ioprio_get times "
	  "sched_getparam sched_getscheduler sched_getattr sched_get_priority_max "
	  "sched_get_priority_min sched_rr_get_interval "
	  "tkill pause rt_sigsuspend rt_sigqueueinfo rt_tgsigqueueinfo getitimer timer_create "
	  "timer_settime timer_gettime timer_getoverrun timer_delete futex_waitv "
	  "mincore mlock mlock2 munlock mlockall munlockall membarrier get_mempolicy set_mempolicy "
	  "mbind pkey_alloc pkey_free pkey_mprotect tee sync" },
	{ SYSCALLS_IPC,
	  "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv "
	  "msgctl mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify "
	  "mq_getsetattr" },
	{ SYSCALLS_UNIX, "socketpair" },
	{ SYSCALLS_UNIX | SYSCALLS_NETWORK, "bind listen connect" },
	{ SYSCALLS_MOUNT, "open_tree move_mount mount_setattr umount2 fspick fsconfig" },
	{ SYSCALLS_SCHEDULING,
	  "sched_setscheduler sched_setparam sched_setaffinity sched_setattr" },
};

#define EQUALS(argument, value) \
	{ \
		argument, SCMP_CMP_EQ, value \
	}
/* The kernel reads these arguments as 32 bits, so the upper half must not count. */
#define MASKED(argument, mask, value) \
	{ \
		argument, SCMP_CMP_MASKED_EQ, (uint32_t)(mask), value \
	}
#define WITHOUT(argument, bits) MASKED(argument, bits, 0)

enum {
	SET_ID = S_ISUID | S_ISGID,
	CREATING = O_CREAT | (O_TMPFILE & ~O_DIRECTORY),
	WRITING = CREATING | O_ACCMODE | O_TRUNC,
	NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
	             CLONE_NEWPID | CLONE_NEWNET,
	SOCKET_TYPE = 0xf,
};

/* A call is allowed if it meets all the conditions of any one row. */
static const struct {
	enum syscalls list;
	const char *name;
	struct scmp_arg_cmp conditions[2];
} conditional[] = {
	{ SYSCALLS_BASE, "clone", { MASKED(0, CLONE_THREAD | NAMESPACES, CLONE_THREAD) } },
	{ SYSCALLS_FORK, "clone", { WITHOUT(0, NAMESPACES) } },

	/* On itself only: an id could be the worker's or, without namespaces, any of the user's. */
	{ SYSCALLS_BASE, "prlimit64", { EQUALS(0, 0) } },
	{ SYSCALLS_PROGRAMS, "setpriority", { EQUALS(0, PRIO_PROCESS), EQUALS(1, 0) } },
	{ SYSCALLS_PROGRAMS,
	  "ioprio_set",
	  { EQUALS(0, 1 /* IOPRIO_WHO_PROCESS */), EQUALS(1, 0) } },
	{ SYSCALLS_SCHEDULING, "setpriority", { EQUALS(0, PRIO_PROCESS) } },
	{ SYSCALLS_SCHEDULING, "ioprio_set", { EQUALS(0, 1) } },
	{ SYSCALLS_PROGRAMS, "sched_setscheduler", { EQUALS(0, 0) } },
	{ SYSCALLS_PROGRAMS, "sched_setparam", { EQUALS(0, 0) } },
	{ SYSCALLS_PROGRAMS, "sched_setaffinity", { EQUALS(0, 0) } },

	{ SYSCALLS_READ, "open", { WITHOUT(1, WRITING) } },
	{ SYSCALLS_READ, "openat", { WITHOUT(2, WRITING) } },
	/* A nosuid mount does not keep the bit from reaching the host's disk. */
	{ SYSCALLS_WRITE, "open", { WITHOUT(1, CREATING) } },
	{ SYSCALLS_WRITE, "open", { WITHOUT(2, SET_ID) } },
	{ SYSCALLS_WRITE, "openat", { WITHOUT(2, CREATING) } },
	{ SYSCALLS_WRITE, "openat", { WITHOUT(3, SET_ID) } },
	{ SYSCALLS_WRITE, "creat", { WITHOUT(1, SET_ID) } },
	{ SYSCALLS_WRITE, "mknod", { WITHOUT(1, SET_ID) } },
	{ SYSCALLS_WRITE, "mknodat", { WITHOUT(2, SET_ID) } },
	{ SYSCALLS_METADATA, "chmod", { WITHOUT(1, SET_ID) } },
	{ SYSCALLS_METADATA, "fchmod", { WITHOUT(1, SET_ID) } },
	{ SYSCALLS_METADATA, "fchmodat", { WITHOUT(2, SET_ID) } },
	{ SYSCALLS_SETGID, "chmod", { MASKED(1, SET_ID, S_ISGID) } },
	{ SYSCALLS_SETGID, "fchmod", { MASKED(1, SET_ID, S_ISGID) } },
	{ SYSCALLS_SETGID, "fchmodat", { MASKED(2, SET_ID, S_ISGID) } },

	{ SYSCALLS_BASE, "ioctl", { EQUALS(1, FIONREAD) } },
	{ SYSCALLS_BASE, "ioctl", { EQUALS(1, FIONBIO) } },
	/* Devices are governed by Landlock, and no terminal of the host's is open in the jail. */
	{ SYSCALLS_PROGRAMS, "ioctl" },

	/* A datagram pair could still send to a socket by its path. */
	{ SYSCALLS_BASE, "socketpair", { MASKED(1, SOCKET_TYPE, SOCK_STREAM) } },
	{ SYSCALLS_BASE, "socketpair", { MASKED(1, SOCKET_TYPE, SOCK_SEQPACKET) } },
	{ SYSCALLS_UNIX, "socket", { EQUALS(0, AF_UNIX) } },
	{ SYSCALLS_NETWORK, "socket", { EQUALS(0, AF_INET) } },
	{ SYSCALLS_NETWORK, "socket", { EQUALS(0, AF_INET6) } },
	{ SYSCALLS_NETWORK, "socket", { EQUALS(0, AF_NETLINK), EQUALS(2, NETLINK_ROUTE) } },
	{ SYSCALLS_NETWORK, "socket", { EQUALS(0, AF_NETLINK), EQUALS(2, NETLINK_SOCK_DIAG) } },
};

/* The calls that a setuid bit makes fail say EPERM, since ENOSYS would mislead. */
static const struct {
	const char *name;
	unsigned mode_argument;
} mode_changes[] = { { "chmod", 1 }, { "fchmod", 1 }, { "fchmodat", 2 } };

static void release_filter(scmp_filter_ctx *filter)
{
	seccomp_release(*filter);
}

#define auto_filter __attribute__((cleanup(release_filter)))

static bool add_rule(scmp_filter_ctx filter, uint32_t action, const char *name,
                     const struct scmp_arg_cmp conditions[2], GError **error)
{
	int number = seccomp_syscall_resolve_name(name);
	unsigned count = conditions ? !!conditions[0].op + !!conditions[1].op : 0;
	int r = number < 0 ? 0 : seccomp_rule_add_array(filter, action, number, count, conditions);

	return r == 0 || failure(error, "cannot add a rule for %s: %s", name, g_strerror(-r));
}

static bool add_lists(scmp_filter_ctx filter, enum syscalls lists, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(unconditional); i++) {
		if (!(lists & unconditional[i].list))
			continue;

		g_auto(GStrv) names = g_strsplit(unconditional[i].names, " ", -1);

		for (char **name = names; *name; name++)
			if (!add_rule(filter, SCMP_ACT_ALLOW, *name, NULL, error))
				return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(conditional); i++)
		if (lists & conditional[i].list &&
		    !add_rule(filter, SCMP_ACT_ALLOW, conditional[i].name,
		              conditional[i].conditions, error))
			return false;
	return true;
}

static bool add_mode_refusals(scmp_filter_ctx filter, enum syscalls lists, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(mode_changes); i++)
		for (unsigned bits = lists & SYSCALLS_SETGID ? S_ISUID : S_ISGID; bits <= SET_ID;
		     bits += S_ISGID) {
			struct scmp_arg_cmp set[2] = { MASKED(mode_changes[i].mode_argument, SET_ID,
				                              bits) };

			if (!add_rule(filter, SCMP_ACT_ERRNO(EPERM), mode_changes[i].name, set,
			              error))
				return false;
		}
	return true;
}

static bool add_allowlist(scmp_filter_ctx filter, enum syscalls lists, GError **error)
{
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2); /* a tree, not a chain */
	return add_lists(filter, lists | SYSCALLS_BASE, error) &&
	       (!(lists & SYSCALLS_METADATA) || add_mode_refusals(filter, lists, error));
}

static bool load(scmp_filter_ctx filter, GError **error)
{
	int r = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) ?: seccomp_load(filter);

	return r == 0 || failure(error, "cannot load a seccomp filter: %s", g_strerror(-r));
}

static struct {
	enum syscalls lists;
	struct sock_filter steps[BPF_MAXINSNS];
	unsigned short length;
} compiled;

void syscalls_compile(enum syscalls lists)
{
	if (compiled.length > 0 && compiled.lists == lists)
		return;

	auto_filter scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	auto_fd int file = memfd_create("filter", MFD_CLOEXEC);
	ssize_t size = add_allowlist(filter, lists, NULL) && seccomp_export_bpf(filter, file) == 0
	                       ? pread(file, compiled.steps, sizeof compiled.steps, 0)
	                       : 0;

	compiled.lists = lists;
	/* The kernel refuses a program that has been cut short: it would jump past its end. */
	compiled.length = MAX(size, 0) / sizeof *compiled.steps;
}

bool syscalls_allow_only(enum syscalls lists, GError **error)
{
	if (compiled.length > 0 && compiled.lists == lists)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		             &(struct sock_fprog){ compiled.length, compiled.steps }) == 0 ||
		       failure_errno(error, "cannot load a seccomp filter");

	auto_filter scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

	return add_allowlist(filter, lists, error) && load(filter, error);
}

bool syscalls_withdraw_for_commands(GError **error)
{
	static const struct {
		const char *name;
		unsigned id_argument;
	} scheduling[] = { { "sched_setscheduler", 0 }, { "sched_setparam", 0 },
		           { "sched_setaffinity", 0 },  { "sched_setattr", 0 },
		           { "setpriority", 1 },        { "ioprio_set", 1 } };
	auto_filter scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	for (size_t i = 0; i < G_N_ELEMENTS(scheduling); i++)
		if (!add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), scheduling[i].name,
		              (struct scmp_arg_cmp[2]){
				      MASKED(scheduling[i].id_argument, UINT32_MAX, 1) },
		              error))
			return false;
	return add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), "openat2", NULL, error) &&
	       load(filter, error);
}
