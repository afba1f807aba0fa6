/* System call allowlists. A call that is on no chosen list fails with ENOSYS. */
#pragma once

#include "common/error.h"

enum syscalls {
	/* Always included: memory, time, signal handling, threads, and descriptors already open. */
	SYSCALLS_BASE = 1 << 0,
	SYSCALLS_FILES = 1 << 1, /* open, make and change files, never with a setuid bit */
	SYSCALLS_OPENAT2 =
		1 << 2,         /* apart, because a filter cannot see the mode that it is given */
	SYSCALLS_FORK = 1 << 3, /* with waiting and signalling, but no new namespace */
	SYSCALLS_PROGRAMS = 1 << 4, /* exec, and what compilers, runtimes and debuggers use */
	SYSCALLS_UNIX = 1 << 5,     /* new Unix sockets */
	SYSCALLS_NETWORK = 1 << 6,  /* new IP sockets, and the netlink one that a resolver uses */
	SYSCALLS_MOUNT = 1 << 7,    /* bind mounts */
	SYSCALLS_IPC =
		1 << 8, /* System V and message queues, which only a namespace keeps private */
};

/* Needs no_new_privs. Filters add up: a later one can only take away. */
bool syscalls_allow_only(enum syscalls lists, GError **error);
/* Takes openat2 away from a process that is about to run commands. */
bool syscalls_withdraw_openat2(GError **error);
