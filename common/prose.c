#include "common/prose.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

static bool read_start(const char *path, GString *bytes, GError **error)
{
	auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && errno == ENOENT && lstat(path, &status) == 0)
		return failure(error, "%s is a link to nothing that can be seen", path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return failure_errno(error, "cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return failure(error, "%s is not a file", path);
	return read_some(fd, bytes, PROSE_LIMIT + 1) >= 0 ||
	       failure_errno(error, "cannot read %s", path);
}

char *prose_read(const char *path, bool *cut, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(NULL);

	if (!read_start(path, bytes, error))
		return NULL;
	*cut = bytes->len > PROSE_LIMIT;

	g_string_truncate(bytes, text_cut(bytes->str, bytes->len, PROSE_LIMIT));
	if (!g_utf8_validate_len(bytes->str, bytes->len, NULL)) {
		failure(error, "%s is not UTF-8 text; save it as UTF-8", path);
		return NULL;
	}
	g_string_replace(bytes, "\r\n", "\n", 0);
	return g_strdelimit(g_strdup(text_skip_bom(bytes->str)), "\r", '\n');
}
