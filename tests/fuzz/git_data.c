/* Any bytes as git's index, and as commit ids, a pack's index and a pack, which are split at "||".
 */
#include <fcntl.h>

#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/shared/home.h"

static char *directory;

static void remove_directory(void)
{
	remove_tree(AT_FDCWD, directory);
}

static GString *take_part(const uint8_t **at, const uint8_t *end)
{
	const uint8_t *split = memmem(*at, end - *at, "||", 2);
	GString *part = g_string_new_len((const char *)*at, (split ?: end) - *at);

	*at = split ? split + 2 : end;
	return part;
}

static void put(const char *name, const GString *bytes)
{
	g_autofree char *folder = g_build_filename(directory, "objects/pack", NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	g_mkdir_with_parents(folder, 0700);
	assert(g_file_set_contents_full(path, bytes->str, (ssize_t)bytes->len,
	                                G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) whole = g_string_new_len((const char *)data, (ssize_t)size);
	g_autoptr(GHashTable) folders =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (git_index_parse(whole, &(struct git_index){ .folders = folders }))
		return 0;
	if (!directory) {
		directory = g_dir_make_tmp("fuzz-git-XXXXXX", NULL);
		atexit(remove_directory);
	}

	const uint8_t *at = data;
	g_autoptr(GString) commits = take_part(&at, data + size);
	g_autoptr(GString) index = take_part(&at, data + size), pack = take_part(&at, data + size);
	g_autoptr(GString) wanted = g_string_new("hello\n");
	auto_fd int fd = open(directory, O_DIRECTORY | O_CLOEXEC);

	put("a.idx", index);
	put("a.pack", pack);
	/* Every object is checked against its id, so no change to a seed can add a file. */
	git_history_has(fd, commits->str, "a/b", S_IFREG, wanted);
	assert(!git_history_has(fd, commits->str, "a/never", S_IFREG, wanted));
	return 0;
}
