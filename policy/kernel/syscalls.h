/* System call allowlists. A call that is on no chosen list fails with ENOSYS. */
#pragma once

#include "common/error.h"

enum syscalls {
	/* Always included: memory, time, signal handling, threads, and descriptors already open. */
	SYSCALLS_BASE = 1 << 0,
	SYSCALLS_READ = 1 << 1,  /* open to read, list and examine files */
	SYSCALLS_WRITE = 1 << 2, /* make, change, rename and remove them, never with a setuid bit */
	SYSCALLS_METADATA = 1 << 3, /* set modes, owners and times, which Landlock cannot limit */
	SYSCALLS_OPENAT2 = 1 << 4,  /* apart, because a filter cannot see its flags or its mode */
	SYSCALLS_FORK = 1 << 5,     /* with waiting and signalling, but no new namespace */
	SYSCALLS_PROGRAMS = 1 << 6, /* exec, and what compilers, runtimes and debuggers use */
	SYSCALLS_UNIX = 1 << 7,     /* new Unix sockets */
	SYSCALLS_NETWORK = 1 << 8,  /* new IP sockets, and the netlink one that a resolver uses */
	SYSCALLS_MOUNT = 1 << 9,    /* bind mounts */
	SYSCALLS_IPC = 1 << 10,     /* System V and message queues, private only in a namespace */
	SYSCALLS_SCHEDULING = 1 << 11, /* of any thread by its id, likewise */
	SYSCALLS_SETGID =
		1 << 12, /* lets chmod set that bit; a filter cannot tell a folder from a file */

	SYSCALLS_FILES = SYSCALLS_READ | SYSCALLS_WRITE | SYSCALLS_METADATA,
};

/* Needs no_new_privs. Filters add up: a later one can only take away. */
bool syscalls_allow_only(enum syscalls lists, GError **error);
/* For a process that is about to run commands: takes away openat2, and the scheduling of process 1.
 */
bool syscalls_withdraw_for_commands(GError **error);
