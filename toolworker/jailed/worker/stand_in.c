#include "toolworker/jailed/worker/stand_in.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/worker/git.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/shared/home.h"

bool stand_in_place(const struct jail *jail, const char *path, GError **error)
{
	g_autoptr(GString) text = g_string_new(
		"# This is a stand-in. The real file holds secrets, so it is hidden from every tool.\n"
		"# The user can show it with jail.show.\n");

	return mask_place(jail, path, MASK_STAND_IN, text, error);
}

/* Null if it is longer than a stand-in may be. */
static GString *read_text(int fd)
{
	g_autoptr(GString) text = read_up_to(fd, LONGEST_STAND_IN + 1);

	return text && text->len <= LONGEST_STAND_IN ? g_steal_pointer(&text) : NULL;
}

/* As the index has it; null if it is not there. */
static GString *tracked_text(const Plan *plan, const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path),
			*object = g_strconcat(":.", strrchr(path, '/'), NULL);

	return git_ask(plan, folder, WORDS("cat-file", "blob", object), LONGEST_STAND_IN);
}

static GString *example_text(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);

	for (const char *const *ending = WORDS(".example", ".sample", ".template", ".dist");
	     *ending; ending++) {
		g_autofree char *own = g_strconcat(path, *ending, NULL),
				*shared = g_strconcat(folder, "/.env", *ending, NULL);
		auto_fd int fd = open(access(own, F_OK) == 0 ? own : shared,
		                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			return read_text(fd);
	}
	return NULL;
}

/* Or `git add -A` would commit the stand-in. */
static void have_git_ignore(const struct jail *jail, const char *path)
{
	g_autofree char *top = g_strdup(path),
			*list = g_build_filename(jail->home, GIT_IGNORE_FILE, NULL);
	g_autofree char *real = realpath(list, NULL);
	g_autoptr(GString) line = g_string_new("\n");
	bool found = false;

	for (char *end; !found && (end = strrchr(top, '/'));) {
		g_autofree char *dot_git = g_strdup_printf("%.*s/.git", (int)(end - top), top);

		*end = '\0';
		found = access(dot_git, F_OK) == 0;
	}
	for (const char *c = path + strlen(found ? top : jail->plan->top); *c; c++)
		g_string_append_printf(line,
		                       *c == '\n'             ? "?"
		                       : strchr("\\*?[ ", *c) ? "\\%c"
		                                              : "%c",
		                       *c);
	g_string_append_c(line, '\n');

	auto_fd int fd = text_equal(real, list)
	                         ? open(list, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)
	                         : -1;

	write_all(fd, line->str, line->len);
}

/* Any tool can write there too, which gains it one guess. */
static char *copy_of(const struct jail *jail, const char *path)
{
	g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);

	return g_strconcat(jail->home, "/.agentd-written-", name, NULL);
}

static GString *file_text(const char *path)
{
	auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return read_text(fd);
}

void stand_in_forgo(const struct jail *jail, const char *path)
{
	g_autofree char *copy = copy_of(jail, path);
	g_autoptr(GString) text = file_text(path);

	if (text)
		g_file_set_contents_full(copy, text->str, text->len, G_FILE_SET_CONTENTS_CONSISTENT,
		                         0600, NULL);
}

bool stand_in_is_needed(const Plan *plan, const char *path)
{
	g_autoptr(GString) own = file_text(path);
	g_autoptr(GString) known = own ? tracked_text(plan, path) ?: example_text(path) : NULL;

	return access(path, F_OK) == 0 && !(known && g_string_equal(own, known));
}

enum stand_in stand_in_refine(const struct jail *jail, const char *path)
{
	g_autofree char *copy = copy_of(jail, path);
	g_autoptr(GString) written = file_text(copy), tracked = tracked_text(jail->plan, path);
	g_autoptr(GString) example = tracked ? NULL : example_text(path);

	if ((written || tracked || example) && mask_guess(jail, path, written ?: tracked ?: example))
		return STAND_IN_NONE;
	unlink(copy);
	if (tracked && mask_place(jail, path, MASK_STAND_IN, tracked, NULL))
		return STAND_IN_COMMITTED;
	have_git_ignore(jail, path);
	return STAND_IN_COMMENT;
}
