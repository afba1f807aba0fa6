#include "toolworker/shared/jail.h"

#include <fcntl.h>
#include <sys/stat.h>

bool path_lacks_mount(int folder, const char *path)
{
	struct statx status;

	return statx(folder, path, AT_NO_AUTOMOUNT, 0, &status) == 0 &&
	       !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}
