#include <fcntl.h>
#include <sys/mman.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/files/image.h"
#include "toolworker/jailed/files/lines.h"
#include "toolworker/jailed/files/text_file.h"

#define ARGS(ARG) \
	ARG(string, path, REQUIRED, "File to read, relative to the workspace.") \
	ARG(count, limit, OPTIONAL, "Most lines to return.") \
	ARG(count, offset, DEFAULT(1), "First line to return.") \
	ARG(string, encoding, OPTIONAL, \
	    "The file's encoding if it is not UTF-8, as iconv names it.")

TOOL(read_file, ARGS,
     "Read a text file as it is, up to 50 KiB at a time, or look at a PNG, JPEG, GIF or WebP image.",
     .read_only = true, .kind = "read", .runs = RUNS_IN_WORKER);

enum {
	HEAD_SIZE = 1024
};

static bool append_text(GString *out, int fd, const struct args *args, GError **error)
{
	if (!append_lines(out, fd, MAX(args->offset, 1), args->limit ?: INT64_MAX, error))
		return failure_within(error, "%s", args->path);
	if (!g_utf8_validate_len(out->str, out->len, NULL))
		g_string_append(
			out, "\n[Bytes that are not UTF-8 text are shown as \xef\xbf\xbd. If you "
			     "know the file's encoding, give it as the encoding argument.]");
	else if (text_is_blank(out->str))
		g_string_append(out, out->len ? "\n[Only white space.]" : "[The file is empty.]");
	return true;
}

static bool append_decoded(GString *out, const struct file *file, const struct args *args,
                           GError **error)
{
	g_autoptr(GString) bytes = file_read_whole(file, error);
	g_autoptr(GString) text = bytes ? recode(bytes, "UTF-8", args->encoding, error) : NULL;
	auto_fd int copy = text ? memfd_create("decoded", MFD_CLOEXEC) : -1;

	if (!text)
		return false;
	if (copy < 0 || !write_all(copy, text->str, text->len) || lseek(copy, 0, SEEK_SET) < 0)
		return failure_errno(error, "cannot hold the converted text");
	return append_text(out, copy, args, error);
}

static bool show(struct call *call, const struct file *file, const struct args *args,
                 GError **error)
{
	char head[HEAD_SIZE];
	ssize_t length = pread(file->fd, head, sizeof head, 0);
	const char *type = image_type(head, MAX(length, 0));

	if (args->encoding)
		return append_decoded(call->output, file, args, error);
	if (type)
		return image_attach(call, file, error);
	if (length > 0 && memchr(head, '\0', length))
		return failure(
			error,
			"%s is a binary file of %jd byte%s. Inspect it with file, strings or od in "
			"bash; or, if it is text such as UTF-16, give the encoding argument",
			args->path, (intmax_t)file->status.st_size, plural(file->status.st_size));
	return append_text(call->output, file->fd, args, error);
}

static bool run(struct call *call, const struct args *args, GError **error)
{
	auto_file struct file file = FILE_INIT;

	if (!file_open(&file, call->workspace, args->path, O_RDONLY, error))
		return false;
	/* Even a refusal counts, or a file that has become binary could never be replaced. */
	file_remember(&file);
	return show(call, &file, args, error);
}
