#include "toolworker/jailed/files/text_file.h"

#include "common/json.h"
#include "toolworker/jailed/worker/workspace.h"

enum {
	CONTEXT_LINES = 3,
	LARGEST_DIFF = 256 << 10 /* a larger one is left out of the result */
};

GString *recode(const GString *bytes, const char *to, const char *from, GError **error)
{
	size_t length;
	g_autofree char *converted =
		g_convert(bytes->str, bytes->len, to, from, NULL, &length, error);

	if (converted)
		return g_string_new_len(converted, length);
	failure_within(error, "cannot convert from the encoding %s to %s", from, to);
	return NULL;
}

size_t line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (const char *at = text; (at = memchr(at, '\n', text + offset - at)); at++)
		line++;
	return line;
}

void attach_diff(struct call *call, const struct file *file, const GString *before,
                 const GString *after)
{
	size_t shorter = before ? MIN(before->len, after->len) : 0, start = 0, kept = 0;

	while (start < shorter && before->str[start] == after->str[start])
		start++;
	while (kept < shorter - start &&
	       before->str[before->len - kept - 1] == after->str[after->len - kept - 1])
		kept++;
	for (int lines = 0; start > 0; start--)
		if (after->str[start - 1] == '\n' && ++lines > CONTEXT_LINES)
			break;
	for (int lines = 0; kept > 0 && lines <= CONTEXT_LINES; kept--)
		lines += after->str[after->len - kept] == '\n';

	size_t old_length = before ? before->len - kept - start : 0;
	size_t new_length = after->len - kept - start;
	g_autofree char *absolute = file_absolute_path(file);

	if (old_length + new_length <= LARGEST_DIFF)
		call->extras->diff = json_pack(
			"{s:o, s:o*, s:o, s:I}", "path", json_from_text(absolute), "oldText",
			before ? json_from_bytes(before->str + start, old_length) : NULL, "newText",
			json_from_bytes(after->str + start, new_length), "line",
			(json_int_t)line_at(after->str, start));
}
