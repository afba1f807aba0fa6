#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOR_READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

/* Opens a path for reading through no link at all, and waits for no FIFO. "" is the folder. */
static inline int open_below(int folder, const char *path, int flags)
{
	struct open_how how = {
		.flags = flags | FOR_READING,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};

	return syscall(SYS_openat2, folder, *path ? path : ".", &how, sizeof how);
}

/* The same for a name from a listing, which cannot lead out of its folder. This spares the kernel
 * proving so, for which it takes a lock that the whole machine shares. */
static inline int open_listed(int folder, const char *name)
{
	return openat(folder, name, FOR_READING | O_NOFOLLOW);
}
