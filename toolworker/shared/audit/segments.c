#include "toolworker/shared/audit/segments.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/scope.h"
#include "common/text.h"

char *segment_name(int64_t number)
{
	return g_strdup_printf("%08" PRId64 ".jsonl", number);
}

int segment_open(int folder, int64_t number, int flags)
{
	g_autofree char *name = segment_name(number);

	return openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

GArray *segments_list(int folder, GError **error)
{
	g_autoptr(DIR) listing = fdopendir(openat(folder, ".", O_DIRECTORY | O_CLOEXEC));

	if (!listing) {
		failure_errno(error, "cannot list its folder");
		return NULL;
	}

	GArray *numbers = g_array_new(false, false, sizeof(int64_t));

	for (struct dirent *entry; (entry = readdir(listing));) {
		int64_t number = g_ascii_strtoll(entry->d_name, NULL, 10);
		g_autofree char *name = segment_name(number);

		if (number > 0 && number < INT32_MAX && text_equal(name, entry->d_name))
			g_array_append_val(numbers, number);
	}
	g_array_sort(numbers, ascending);
	return numbers;
}

static struct flock lock_of(const char *id, short type)
{
	return (struct flock){ .l_type = type,
		               .l_start = g_ascii_strtoll(id, NULL, 16),
		               .l_len = 1 };
}

void connection_lock(int folder, const char *id)
{
	struct flock lock = lock_of(id, F_RDLCK);

	fcntl(folder, F_OFD_SETLK, &lock);
}

bool connection_is_open(int folder, const char *id)
{
	struct flock lock = lock_of(id, F_WRLCK);

	return fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
