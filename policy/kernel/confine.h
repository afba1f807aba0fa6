/* How each process outside the jail gives up what it does not need, before it reads a message. */
#pragma once

#include <sys/types.h>

#include "policy/kernel/syscalls.h"

struct confinement {
	const char *const *read; /* files and folders; missing ones are passed over */
	const char *const *write;
	const char *const *sockets; /* that it may send to, without SYSCALLS_UNIX */
	bool resolves_names;        /* and so may read /etc, and the resolver's other files */
	enum syscalls syscalls;
};

/* Drops all capabilities, then applies no_new_privs, Landlock and seccomp. Call it before starting
 * a thread. Nothing may be executed afterwards. */
bool confine(const struct confinement *confinement, GError **error);

/* If this process is root's, it becomes that user's. */
bool become_user(uid_t uid, gid_t gid, GError **error);

/* Two of its steps, which the jail shares. */
bool drop_capabilities(GError **error);
/* Also keeps other processes of the same user from tracing this one or reading its memory. */
bool forbid_new_privileges(GError **error);
