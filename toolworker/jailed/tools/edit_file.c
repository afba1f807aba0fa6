#include "common/text.h"
#include "toolworker/jailed/files/nearest.h"
#include "toolworker/jailed/files/replace.h"
#include "toolworker/jailed/files/rewrite.h"
#include "toolworker/jailed/files/text_file.h"

#define ARGS(ARG) \
	ARG(string, path, REQUIRED, "File to change, relative to the workspace.") \
	ARG(bytes, old_text, REQUIRED, "The exact text to replace. It must occur just once.") \
	ARG(bytes, new_text, REQUIRED, "What to put in its place, taken literally.") \
	ARG(flag, replace_all, DEFAULT(false), "Replace every occurrence.") \
	ARG(string, encoding, OPTIONAL, \
	    "The file's encoding if it is not UTF-8, as iconv names it.")

TOOL(edit_file, ARGS,
     "Replace text in a file, and change nothing else. Write line ends as LF: a CRLF file keeps "
     "its own.",
     .kind = "edit", .runs = RUNS_IN_WORKER);

enum {
	LINES_LISTED = 10,
	MOST_REPLACED = 1000000 /* an edit with more matches is refused */
};

/* The rest of the file must come back byte for byte, so the conversion has to be reversible. */
static GString *read_text(const struct file *file, const char *encoding, GError **error)
{
	g_autoptr(GString) bytes = file_read_whole(file, error);

	if (!bytes || !encoding)
		return g_steal_pointer(&bytes);

	g_autoptr(GString) text = recode(bytes, "UTF-8", encoding, error);
	g_autoptr(GString) back = text ? recode(text, encoding, "UTF-8", error) : NULL;

	if (back && g_string_equal(back, bytes))
		return g_steal_pointer(&text);
	if (back)
		failure(error,
		        "writing %s back as %s would change more than the edit; name the encoding "
		        "exactly, such as UTF-16LE or UTF-16BE",
		        file->name, encoding);
	return NULL;
}

static void append_lines_of(GString *out, const GString *text, const GArray *spans)
{
	g_string_append(out, spans->len == 1 ? "line " : "lines ");
	for (size_t i = 0; i < MIN(spans->len, LINES_LISTED); i++)
		g_string_append_printf(
			out, "%s%zu", i ? ", " : "",
			line_at(text->str, g_array_index(spans, struct span, i).start));
	if (spans->len > LINES_LISTED)
		g_string_append(out, " and more");
}

static GArray *find_targets(struct call *call, const struct args *args, const GString *text,
                            GError **error)
{
	g_autoptr(GArray) spans =
		find_spans(text, args->old_text, !args->replace_all,
	                   1 + (args->replace_all ? MOST_REPLACED : LINES_LISTED));

	if (spans->len == 0) {
		failure(error, "old_text is not in %s", args->path);
		describe_nearest(call->output, text, args->old_text);
	} else if (spans->len > MOST_REPLACED) {
		failure(error, "old_text occurs over %d times; use sed", MOST_REPLACED);
	} else if (spans->len > 1 && !args->replace_all) {
		failure(error, "old_text occurs more than once in %s", args->path);
		append_lines_of(g_string_append(call->output, "It is at "), text, spans);
		g_string_append(call->output, ". Add the text around one, or set replace_all.");
	} else {
		return g_steal_pointer(&spans);
	}
	return NULL;
}

static bool write_text(struct file *file, const GString *text, const char *encoding, GError **error)
{
	g_autoptr(GString) encoded = encoding ? recode(text, encoding, "UTF-8", error) : NULL;
	const GString *bytes = encoding ? encoded : text;
	/* An edit shows the model nothing of what someone else has changed. */
	bool is_known = !file_changed_since_seen(file);

	if (!bytes || !rewrite_commit(file, bytes->str, bytes->len, error))
		return false;
	if (is_known)
		file_remember(file);
	return true;
}

/* Bytes matched at an odd offset, or a replacement of odd length, would garble all that follows. */
static bool is_wide(const GString *bytes)
{
	return g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff");
}

static bool run(struct call *call, const struct args *args, GError **error)
{
	auto_file struct file file = FILE_INIT;

	if (args->old_text.length == 0)
		return failure(error,
		               "old_text is empty. To insert, give the text beside the place in "
		               "both old_text and new_text; to create a file, use write_file");
	if (!rewrite_begin(&file, call->workspace, args->path, false, error))
		return false;

	g_autoptr(GString) before = read_text(&file, args->encoding, error);

	if (before && is_wide(before))
		return failure(error, "%s begins like UTF-16; give its encoding", args->path);

	g_autoptr(GArray) spans = before ? find_targets(call, args, before, error) : NULL;

	if (!spans)
		return false;

	g_autoptr(GString) after =
		replace_spans(before, spans, args->new_text, 2 * LARGEST_WHOLE_FILE);

	if (!after)
		return failure(error, "the result would be over %d MiB",
		               2 * LARGEST_WHOLE_FILE >> 20);
	if (g_string_equal(before, after))
		return failure(error, "new_text is the same as old_text, so nothing changed");
	if (!write_text(&file, after, args->encoding, error))
		return false;
	attach_diff(call, &file, before, after);
	g_string_printf(call->output, "Edited %s: %u replacement%s, at ", args->path, spans->len,
	                plural(spans->len));
	append_lines_of(call->output, before, spans);
	g_string_append_c(call->output, '.');
	return true;
}
