#include "common/text.h"
#include "toolworker/jailed/files/rewrite.h"
#include "toolworker/jailed/files/text_file.h"

#define ARGS(ARG) \
	ARG(string, path, REQUIRED, "File to write, relative to the workspace.") \
	ARG(bytes, content, REQUIRED, "All that the file is to hold.")

TOOL(write_file, ARGS,
     "Create a file, with its folders, or replace one whole. To change part of a file, use "
     "edit_file.",
     .kind = "edit", .runs = RUNS_IN_WORKER);

enum {
	LARGEST_COMPARED = 1 << 20
};

static bool run(struct call *call, const struct args *args, GError **error)
{
	auto_file struct file file = FILE_INIT;

	if (g_str_has_suffix(args->path, "/"))
		return failure(error, "%s names a folder; give a file's name", args->path);
	if (!rewrite_begin(&file, call->workspace, args->path, true, error))
		return false;
	if (file_changed_since_seen(&file))
		return failure(
			error,
			"%s has changed since you last read or wrote it. Read it again, so that "
			"the change is not lost",
			args->path);

	bool is_new = file.fd < 0;
	g_autoptr(GString) after = g_string_new_len(args->content.data, args->content.length);
	g_autoptr(GString) before = is_new || file.status.st_size > LARGEST_COMPARED
	                                    ? NULL
	                                    : file_read_whole(&file, NULL);

	if (!rewrite_commit(&file, after->str, after->len, error))
		return false;
	file_remember(&file);
	if (is_new || before)
		attach_diff(call, &file, before, after);
	g_string_printf(call->output, "%s %s (%zu byte%s).", is_new ? "Created" : "Replaced",
	                args->path, after->len, plural(after->len));
	return true;
}
