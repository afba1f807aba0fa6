#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/support/scratch.h"
#include "toolworker/shared/walk/walk.h"

struct seen {
	enum walk_action action;
	GMutex lock;
	GPtrArray *lines;
};

static void note(struct seen *seen, char *line)
{
	hold_lock(&seen->lock);

	g_ptr_array_add(seen->lines, line);
}

static enum walk_action visit(const struct walk_entry *entry, void *data)
{
	struct seen *seen = data;
	struct stat status;
	bool is_there = fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	                IFTODT(status.st_mode) == entry->type;

	note(seen, g_strconcat(entry->path, walk_ignored(entry) ? "!" : "",
	                       entry->is_git ? "#" : "", is_there ? "" : "?", NULL));
	return seen->action;
}

static void unreadable(const char *path, int cause, void *seen)
{
	note(seen, g_strdup(g_strerror(cause)));
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The paths in order, with ! after those that are ignored and # after .git. */
static const char *walked(Scratch *scratch, const char *start, unsigned threads,
                          enum walk_action action)
{
	auto_fd int top = open(scratch->workspace, O_PATH);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, g_free, true);
	g_autoptr(GError) error = NULL;
	struct seen seen = { .action = action, .lines = lines };

	if (!walk_tree(&(struct walk){ top, start, threads, visit, unreadable, &seen }, &error))
		return format("%s", error->message);
	g_ptr_array_sort(lines, compare);
	return until_teardown(g_strjoinv(" ", (char **)lines->pdata));
}

static void ignored_folders_and_git_are_seen_but_entered_only_on_request(void **state)
{
	host_shell(*state, "mkdir .git out src; echo out >.gitignore; touch .git/HEAD out/a src/b");

	assert_string_equal(walked(*state, NULL, 1, WALK_ON), ".git# .gitignore out! src src/b");
	assert_string_equal(walked(*state, NULL, 1, WALK_SKIP), ".git# .gitignore out! src");
	assert_string_equal(walked(*state, ".", 1, WALK_ENTER),
	                    ".git# .git/HEAD .gitignore out! out/a! src src/b");
}

static void a_visitor_can_stop_the_walk(void **state)
{
	host_shell(*state, "mkdir a b c; touch a/x b/x c/x");

	assert_int_equal(strlen(walked(*state, NULL, 4, WALK_STOP)), 1);
}

static void links_are_never_followed(void **state)
{
	put_file(*state, "../outside/inner/secret", "");
	host_shell(*state, "ln -s ../outside out; ln -s . loop");

	assert_string_equal(walked(*state, NULL, 1, WALK_ENTER), "loop out");
	assert_contains(walked(*state, "out/inner", 1, WALK_ON),
	                "cannot open the folder out/inner");
	assert_contains(walked(*state, "../outside", 1, WALK_ON),
	                "cannot open the folder ../outside");
}

static void a_walk_from_below_the_top_obeys_the_rules_above_it(void **state)
{
	host_shell(*state, "mkdir -p a/b; echo '/a/b/x' >.gitignore; echo y >a/.gitignore;"
	                   "touch a/b/{x,y,z}");

	assert_string_equal(walked(*state, "a/b", 1, WALK_ON), "a/b/x! a/b/y! a/b/z");
}

static void many_threads_see_each_entry_once(void **state)
{
	host_shell(*state, "mkdir -p big {a..e}/{a..e}; touch big/file-{1..4000} {a..e}/{a..e}/x");

	const char *alone = walked(*state, NULL, 1, WALK_ON);

	assert_contains(alone, "big/file-4000");
	for (int i = 0; i < 10; i++)
		assert_string_equal(walked(*state, NULL, 8, WALK_ON), alone);
}

static void a_deep_tree_needs_few_descriptors_and_ends_at_the_longest_path(void **state)
{
	struct rlimit usual;

	host_shell(*state, "mkdir -p $(printf 'twenty-bytes-of-name/%.0s' {1..220})");
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, usual.rlim_max });

	const char *paths = walked(*state, NULL, 2, WALK_ON);

	setrlimit(RLIMIT_NOFILE, &usual);
	assert_contains(paths, "File name too long");
	assert_lacks(paths, "Too many open files");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(ignored_folders_and_git_are_seen_but_entered_only_on_request),
		scratch_test(a_visitor_can_stop_the_walk),
		scratch_test(links_are_never_followed),
		scratch_test(a_walk_from_below_the_top_obeys_the_rules_above_it),
		scratch_test(many_threads_see_each_entry_once),
		scratch_test(a_deep_tree_needs_few_descriptors_and_ends_at_the_longest_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
