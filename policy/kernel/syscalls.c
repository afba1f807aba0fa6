#include "policy/kernel/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/scope.h"
#include "common/text.h"
#include "policy/kernel/filter.h"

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
		argument, UINT64_MAX, value \
	}
/* The kernel reads these arguments as 32 bits, so the upper half must not count. */
#define MASKED(argument, mask, value) \
	{ \
		argument, (uint32_t)(mask), value \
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
	struct condition conditions[MOST_CONDITIONS];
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

bool syscalls_allow_only(enum syscalls lists, GError **error)
{
	g_autoptr(Filter) filter = filter_new();

	lists |= SYSCALLS_BASE;
	/* First, so that the kernel sees that these need no look at their arguments. */
	for (size_t i = 0; i < G_N_ELEMENTS(unconditional); i++) {
		if (!(lists & unconditional[i].list))
			continue;

		g_auto(GStrv) names = g_strsplit(unconditional[i].names, " ", -1);

		for (char **name = names; *name; name++)
			filter_add(filter, *name, NULL, SECCOMP_RET_ALLOW);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(conditional); i++)
		if (lists & conditional[i].list)
			filter_add(filter, conditional[i].name, conditional[i].conditions,
			           SECCOMP_RET_ALLOW);
	/* What is left of these sets a setuid bit, where ENOSYS would mislead. */
	for (const char *const *name = WORDS("chmod", "fchmod", "fchmodat");
	     lists & SYSCALLS_METADATA && *name; name++)
		filter_add(filter, *name, NULL, FAIL_WITH(EPERM));
	return filter_load(filter, FAIL_WITH(ENOSYS), error);
}

bool syscalls_withdraw_for_commands(GError **error)
{
	static const struct {
		const char *name;
		unsigned id_argument;
	} scheduling[] = { { "sched_setscheduler", 0 }, { "sched_setparam", 0 },
		           { "sched_setaffinity", 0 },  { "sched_setattr", 0 },
		           { "setpriority", 1 },        { "ioprio_set", 1 } };
	g_autoptr(Filter) filter = filter_new();

	for (size_t i = 0; i < G_N_ELEMENTS(scheduling); i++)
		filter_add(filter, scheduling[i].name,
		           (struct condition[MOST_CONDITIONS]){
				   MASKED(scheduling[i].id_argument, UINT32_MAX, 1) },
		           FAIL_WITH(ENOSYS));
	filter_add(filter, "openat2", NULL, FAIL_WITH(ENOSYS));
	return filter_load(filter, SECCOMP_RET_ALLOW, error);
}
