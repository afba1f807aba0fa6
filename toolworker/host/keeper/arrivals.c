#include "toolworker/host/keeper/arrivals.h"

#include <fcntl.h>

#include "common/scope.h"

/* The clock that files are stamped by, less what a file system may round off. */
int64_t arrivals_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return nanoseconds(now) - COARSEST_TICK_NS;
}

bool arrived_from_uncovered(const struct mirror *mirror, const struct finding *found)
{
	if (found->old.state.mode || found->new.state.content < 0 || mirror->remote ||
	    g_hash_table_contains(mirror->departed, GSIZE_TO_POINTER(found->new.inode)))
		return false;

	auto_fd int folder = open_parent(mirror->top, found->path);
	struct statx status;

	return statx(folder, path_name(found->path), AT_SYMLINK_NOFOLLOW,
	             STATX_BTIME | STATX_NLINK | STATX_TYPE, &status) == 0 &&
	       (S_ISDIR(status.stx_mode) || status.stx_nlink == 1) &&
	       (status.stx_mask & STATX_BTIME) && status.stx_btime.tv_sec != 0 &&
	       nanoseconds((struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec }) <
	               mirror->last_look;
}
