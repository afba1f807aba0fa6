#include "agentctl/terminal/patch.h"

#include <sys/stat.h>

#include "agentctl/terminal/edits.h"
#include "agentctl/terminal/screen.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	CONTEXT = 3
};

G_GNUC_PRINTF(2, 3)
static void print_line(const char *style, const char *format, ...)
{
	g_autofree char *line = FORMAT_ARGUMENTS(format);

	if (!isatty(STDOUT_FILENO))
		return screen_print_raw_line(line);

	g_autofree char *shown = text_printable_lines(line);

	screen_print(stdout, "%s%s" PLAIN "\n", style, shown);
}

static GString *decode(const char *base64)
{
	size_t length;
	g_autofree unsigned char *bytes = g_base64_decode(base64 ?: "", &length);

	return g_string_new_len((char *)bytes, length);
}

static char *quote(const char *prefix, const char *path)
{
	g_autofree char *escaped = g_strescape(path, NULL);

	return g_strdup_printf(text_equal(escaped, path) && !strchr(path, ' ') ? "%s%s"
	                                                                       : "\"%s%s\"",
	                       prefix, escaped);
}

static void print_edit(struct edit edit)
{
	bool is_whole = edit.line[edit.length - 1] == '\n';

	print_line(edit.sign == '-'   ? RED
	           : edit.sign == '+' ? GREEN
	                              : "",
	           "%c%.*s", edit.sign, (int)edit.length - is_whole, edit.line);
	if (!is_whole)
		print_line(DIM, "\\ No newline at end of file");
}

/* Past the hunk whose first change is at `first`. */
static size_t hunk_end(const struct edit *edits, size_t count, size_t first)
{
	size_t last = first;

	for (size_t i = first; i < count && i <= last + 2 * CONTEXT + 1; i++)
		if (edits[i].sign != ' ')
			last = i;
	return MIN(last + CONTEXT + 1, count);
}

static void print_hunks(const char *old_text, const char *new_text)
{
	g_autoptr(GArray) script = edits_between(old_text, new_text);
	const struct edit *edits = (struct edit *)script->data;
	ssize_t gained = 0; /* lines, so far */
	size_t added = 0;

	for (size_t i = 0; i < script->len; i++) {
		if (edits[i].sign == ' ')
			continue;

		size_t start = i - MIN(i, CONTEXT), end = hunk_end(edits, script->len, i);
		size_t old_start = start - added, olds = 0, news = 0;

		for (size_t j = start; j < end; j++) {
			olds += edits[j].sign != '+';
			news += edits[j].sign != '-';
			added += edits[j].sign == '+';
		}
		print_line(CYAN, "@@ -%zu,%zu +%zu,%zu @@", old_start + (olds > 0), olds,
		           old_start + gained + (news > 0), news);
		for (size_t j = start; j < end; j++)
			print_edit(edits[j]);
		gained += news - olds;
		i = end - 1;
	}
}

/* Git knows only whether a file is executable. */
static unsigned git_mode(const json_t *side)
{
	mode_t mode = json_get_integer(side, "mode");

	return S_ISLNK(mode)    ? S_IFLNK
	       : !S_ISREG(mode) ? 0
	                        : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static void print_file(const char *path, const json_t *old, const json_t *new)
{
	g_autofree char *a = quote("a/", path), *b = quote("b/", path);
	g_autoptr(GString) before = decode(json_get_text(old, "bytes"));
	g_autoptr(GString) after = decode(json_get_text(new, "bytes"));

	print_line(BOLD, "diff --git %s %s", a, b);
	if (!old || !new)
		print_line(DIM, "%s file mode %o", old ? "deleted" : "new", git_mode(old ?: new));
	else if (git_mode(old) != git_mode(new))
		print_line(DIM, "old mode %o\nnew mode %o", git_mode(old), git_mode(new));
	if (g_string_equal(before, after))
		return;
	if (strlen(before->str) < before->len || strlen(after->str) < after->len)
		return print_line(DIM, "Binary files %s and %s differ", old ? a : "/dev/null",
		                  new ? b : "/dev/null");
	print_line(BOLD, "--- %s\n+++ %s", old ? a : "/dev/null", new ? b : "/dev/null");
	print_hunks(before->str, after->str);
}

/* What a diff has no words for goes in a comment. */
void patch_print(const json_t *file)
{
	g_autoptr(GString) path = decode(json_get_text(file, "path"));
	g_autofree char *name = quote("", path->str);
	json_t *old = json_object_get(file, "old"), *new = json_object_get(file, "new");
	mode_t old_mode = json_get_integer(old, "mode"), new_mode = json_get_integer(new, "mode");
	const char *withheld = json_get_text(old, "withheld") ?: json_get_text(new, "withheld");

	if (withheld)
		return print_line(YELLOW, "# %s is not shown: %s", name, withheld);
	if ((old_mode & S_IFMT) != (new_mode & S_IFMT)) {
		if (S_ISDIR(old_mode))
			print_line(DIM, "# the folder %s was removed", name);
		else if (old)
			print_file(path->str, old, NULL);
		if (S_ISDIR(new_mode))
			print_line(DIM, "# the folder %s was made", name);
		else if (new)
			print_file(path->str, NULL, new);
		return;
	}
	if (old_mode != new_mode && git_mode(old) == git_mode(new))
		print_line(DIM, "# the mode of %s went from %o to %o", name, old_mode & ALLPERMS,
		           new_mode & ALLPERMS);
	if (git_mode(old) != git_mode(new) ||
	    !text_equal(json_get_text(old, "bytes"), json_get_text(new, "bytes")))
		print_file(path->str, old, new);
}
