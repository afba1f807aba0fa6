#include "common/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/scope.h"

bool write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));

		if (written < 0)
			return false;
		done += written;
	}
	return true;
}

ssize_t read_some(int fd, GString *into, size_t most)
{
	size_t before = into->len;

	g_string_set_size(into, before + most);
	ssize_t got = TEMP_FAILURE_RETRY(read(fd, into->str + before, most));
	g_string_truncate(into, before + MAX(got, 0));
	return got;
}

GString *read_up_to(int fd, size_t most)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	ssize_t got = 1;

	while (got > 0 && bytes->len < most)
		got = read_some(fd, bytes, MIN(most - bytes->len, MAX(bytes->len, 64 << 10)));
	return got < 0 ? NULL : g_steal_pointer(&bytes);
}

bool write_setting(const char *folder, const char *name, const char *text, GError **error)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);

	return (fd >= 0 && write_all(fd, text, strlen(text))) || failure_errno(error, "%s", path);
}

void close_all_except(const int *kept, size_t count)
{
	for (unsigned from = 3;;) {
		unsigned next = ~0U;

		for (size_t i = 0; i < count; i++)
			if (kept[i] >= (int)from)
				next = MIN(next, (unsigned)kept[i]);
		if (next > from && close_range(from, next - 1, 0) < 0)
			g_error("close_range: %s", g_strerror(errno));
		if (next == ~0U)
			return;
		from = next + 1;
	}
}

void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool path_is_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *path_below(const char *path, const char *folder)
{
	if (!path_is_within(path, folder))
		return NULL;
	path += strlen(folder);
	return path + (*path == '/');
}

char *link_target(int folder, const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, path, target, sizeof target);

	return length < 0 ? NULL : g_strndup(target, length);
}

char *path_resolve(const char *path)
{
	char *resolved = realpath(path, NULL);

	if (resolved)
		return resolved;

	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *parent = g_path_get_dirname(absolute);
	g_autofree char *name = g_path_get_basename(absolute);

	if (strcmp(parent, absolute) == 0)
		return g_steal_pointer(&absolute);

	g_autofree char *resolved_parent = path_resolve(parent);

	return g_build_filename(resolved_parent, name, NULL);
}

bool name_exists(int folder, const char *name)
{
	return fstatat(folder, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) == 0;
}

bool file_may_exist(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	struct stat status;

	return lstat(path, &status) == 0 || (errno == EACCES && lstat(folder, &status) == 0);
}

bool make_private_folder(const char *path, GError **error)
{
	return g_mkdir_with_parents(path, 0700) == 0 ||
	       failure_errno(error, "cannot make the folder %s", path);
}
