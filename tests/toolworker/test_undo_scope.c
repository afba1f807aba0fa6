/* What undo tracks beyond plain files: git's data, ignored folders, large files and renames. */
#include "tests/support/checkpoints.h"

#define THREE_COMMITS \
	"git init -q -b main; for n in 1 2 3; do echo $n >f$n; git add .; git commit -qm $n; done"

static Client *start_after(Scratch *scratch, const char *setup, const char *const *flags)
{
	need_git(scratch);
	host_shell(scratch, setup);
	return client_start(scratch, flags);
}

static int64_t store_bytes(Scratch *scratch)
{
	return atoll(host_shell(scratch, format("cat '%s'* | wc -c", store_path(scratch))));
}

static void a_result_says_what_moved_and_names_none_of_gits_files(void **state)
{
	g_autoptr(Client) client = start_after(*state, THREE_COMMITS, NULL);
	const char *head = g_strchomp((char *)host_shell(*state, "git rev-parse --short=7 HEAD"));

	assert_succeeds(
		bash(client, "git checkout -qb old HEAD~ && echo 4 >f1 && git commit -qam 4"),
		"[changed 2 files: M f1, D f3; git: HEAD: main to old; old: created; 1 commit]");
	assert_succeeds(bash(client, "git branch -qf main old"),
	                format("[git: main: %s to ", head));
	assert_succeeds(bash(client, "git gc -q"), "[git: its own data]");
	assert_succeeds(bash(client, "git branch -qD main"), "[git: main: deleted]");
	assert_succeeds(bash(client, "git rm -q --cached f1"), "[git: what is staged]");
	assert_succeeds(bash(client, "git init -q sub"), "[changed 1 file: A sub/.git/]");
	assert_succeeds(bash(client, "git -C sub commit -q --allow-empty -m 1"), "[git in sub: ");
	assert_lacks(agentctl(*state, "diff").out, ".git/refs");
	assert_lacks(agentctl(*state, "changes").out, ".git/refs");
	assert_contains(agentctl(*state, "undo", "--dry-run").out, "git in sub: ");
	assert_contains(agentctl(*state, "undo").out, "git in sub: ");
	assert_succeeds(bash(client, "git worktree add -qd tree"),
	                "; git: worktree tree: created]");
	assert_succeeds(bash(client, "git reflog expire --expire=now --all"),
	                "[git: its own data]");
	assert_contains(agentctl(*state, "undo").out, "  git: its own data\n");
	host_shell(*state, "git -c protocol.file.allow=always submodule -q add ./ lib");
	assert_succeeds(bash(client, "git -C lib tag v1"),
	                "[git in submodule lib: tags/v1: created]");
}

static void a_refreshed_index_is_neither_a_change_nor_a_conflict(void **state)
{
	for (const char *const *setup =
	             WORDS("git init -q", "git init -q; git config index.version 4",
	                   "git init -q --object-format=sha256",
	                   "git init -q; git config core.untrackedCache true");
	     *setup; setup++) {
		g_autoptr(Client) client = start_after(
			*state,
			format("rm -rf .git; %s; mkdir -p d; echo 1 | tee a d/b; git add .; git commit -qm 1",
		               *setup),
			NULL);

		assert_succeeds(bash(client, "echo 2 >a; git commit -qam 2"), "1 commit");

		const char *index = host_shell(*state, "cksum .git/index");

		assert_lacks(bash(client, "touch -d 2001-01-01 d/b; git status -s")->text, "[");
		assert_string_not_equal(host_shell(*state, "cksum .git/index"), index);
		host_shell(*state, "touch -d 2002-01-01 d/b; git status");
		assert_done(undo(client, "{}"));
		assert_string_equal(host_shell(*state, "git log --format=%s; git status -s; cat a"),
		                    "1\n1\n");
	}
}

static void git_still_sees_an_edit_that_was_made_in_the_second_of_its_index(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		"git init -q; git config core.trustctime false; echo 1 >a; touch -d 2020-01-01 a; git add a; git commit -qm 1\n"
		"echo 2 >a; touch -d 2020-01-01 a .git/index",
		NULL);

	assert_succeeds(bash(client, "git commit -qam 2"), "1 commit");
	assert_done(undo(client, "{}"));
	assert_string_equal(host_shell(*state, "git status -s"), " M a\n");
}

static void objects_that_later_work_needs_are_never_removed(void **state)
{
	g_autoptr(Client) client = start_after(*state, THREE_COMMITS, NULL);

	bash(client, "echo 4 >f1; git commit -qam 4");
	host_shell(*state, "git tag mine");
	assert_done(undo(client, "{}"));
	assert_string_equal(
		host_shell(*state, "git fsck --no-dangling 2>&1; git show mine:f1 HEAD:f1"),
		"4\n1\n");

	bash(client, "echo 5 >f1; git commit -qam 5");
	host_shell(*state, "git commit -q --allow-empty -m mine");
	assert_contains(undo(client, "{}"), "refused: .git/: main: it has changed since. Nothing");
	assert_done(undo(client, "{'force':true}"));
	assert_contains(host_shell(*state, "git reflog"), "commit: mine");
}

static void the_traces_of_the_users_git_do_not_stop_an_undo(void **state)
{
	g_autoptr(Client) client = start_after(*state, THREE_COMMITS, NULL);

	assert_succeeds(bash(client, "git reset -q HEAD~"), "git: main: ");
	host_shell(*state, "git checkout -q --detach; git checkout -q main; git reset -q");
	assert_contains(assert_exits(agentctl(*state, "undo"), 0).out,
	                "its reflog: git has written to it since");
	assert_string_equal(host_shell(*state, "git log -1 --format=%s; git status -s"), "3\n");
}

static void a_ref_that_git_has_packed_since_is_not_passed_over(void **state)
{
	g_autoptr(Client) client = start_after(*state, THREE_COMMITS "; git gc -q", NULL);

	bash(client, "echo 4 >f1; git commit -qam 4");
	host_shell(*state, "git pack-refs --all");
	assert_contains(undo(client, "{}"), "refused: .git/: main: git has packed it since");
	assert_string_equal(file_text(*state, "f1"), "4\n");
}

static void only_ignored_folders_that_can_be_rebuilt_are_left_out(void **state)
{
	add_configuration(*state,
	                  format("[policy]\nfile = %s\n", scratch_path(*state, "../my.policy")));
	put_file(*state, "../my.policy", "[rebuildable folders]\nnames = gen\n");

	g_autoptr(Client) client = start_after(
		*state,
		"printf '%s/\\n' data gen out node_modules >.gitignore; mkdir -p data/node_modules gen out dist .venv\n"
		"touch out/CMakeCache.txt .venv/pyvenv.cfg; echo '*' >.venv/.gitignore",
		NULL);

	assert_succeeds(bash(client, "touch {data,data/node_modules,gen,out,dist,.venv}/new"),
	                "[changed 2 files: A data/new, A dist/new]");
}

static void an_ignored_folder_with_files_of_gits_is_tracked_whatever_its_name(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		"git init -q; git init -q lib; printf '%s/\\n' dist build target | tee .gitignore >lib/.gitignore\n"
		"mkdir -p {a/dist/js,lib/build,target,build}; touch a/dist/js/{a,b} lib/build/c target/.gitkeep\n"
		"git add -f a target; git update-index --index-version 4; git -C lib add -f build; echo mine >a/dist/js/b",
		NULL);

	assert_succeeds(bash(client, "rm -r a/dist/js/b lib/build/c; touch {target,build}/new"),
	                "[changed 2 files: D a/dist/js/b, D lib/build/c]");
	undo(client, "{}");
	assert_string_equal(file_text(*state, "a/dist/js/b"), "mine\n");
}

static void a_renamed_folder_goes_back_whole_and_forward_again(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		"echo /app/dist/ >.gitignore; mkdir -p app/{dist,src}; echo built >app/dist/x; echo 1 | tee app/src/{a,b}\n"
		"head -c 9000 /dev/urandom >app/big",
		WORDS("-o", "undo.max_file_size=8K"));
	const char *before = tree_of(*state), *inode = host_shell(*state, "stat -c %i app/src/b");

	need_birth_times(*state);
	bash(client, "mkdir new; mv app new/web; cd new/web; echo 2 >src/a; echo 3 >src/c");

	const char *after = tree_of(*state);

	assert_contains(undo(client, "{}"), "\"left_count\":0");
	assert_string_equal(tree_of(*state), before);
	assert_string_equal(host_shell(*state, "stat -c %i app/src/b"), inode);
	assert_done(redo(client, "{}"));
	assert_string_equal(tree_of(*state), after);
}

static void undo_does_not_claim_a_later_change_to_what_it_never_kept(void **state)
{
	g_autoptr(Client) client =
		start_after(*state, "echo 1 >a", WORDS("-o", "undo.max_file_size=8K"));

	assert_succeeds(bash(client, "seq 9000 >a"), "M a");
	put_file(*state, "a", "small again");
	assert_contains(
		undo(client, "{}"),
		"refused: a: what the call left there was not kept, so it may have changed");
	assert_done(undo(client, "{'force':true}"));
	assert_string_equal(file_text(*state, "a"), "1\n");
}

static void a_change_to_a_large_file_costs_about_its_own_size(void **state)
{
	host_shell(*state, "head -c 8000000 /dev/urandom | base64 >log");

	const char *before = tree_of(*state);
	const char *first =
		call_name_of(agentctl(*state, "call", "--json", "bash", "command=echo >>log"));
	int64_t size = store_bytes(*state);

	for (int i = 0; i < 3; i++)
		agentctl(*state, "call", "bash",
		         "command=echo a line >>log; sed -i '1i first' log");
	assert_true(size < 9000000); /* of 10.8 MB */
	assert_true(store_bytes(*state) - size < 2000000);
	assert_exits(agentctl(*state, "undo", first), 0);
	assert_string_equal(tree_of(*state), before);
}

static void a_file_larger_than_the_keepers_memory_comes_back(void **state)
{
	g_autoptr(Client) client = client_start(*state, WORDS("-o", "undo.max_file_size=1G"));

	host_shell(*state, "echo start >big; truncate -s 200M big; echo end >>big");

	const char *before = host_shell(*state, "cksum big");

	assert_succeeds(bash(client, "rm big"), "[changed 1 file: D big]");
	assert_done(undo(client, "{}"));
	assert_string_equal(host_shell(*state, "cksum big"), before);

	g_autofree char *peak = status_of(keeper_of(client), "VmHWM");

	if (IS_RELEASE) /* sanitizers keep what is freed */
		assert_in_range(atol(peak), 1, 50 << 10);
}

static void sources_come_first_then_history_and_what_is_left_out_is_named(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		"git init -q; echo a-data/ >.gitignore; mkdir a-data; noise() { head -c 1000000 /dev/urandom; }\n"
		"noise >a-data/rows; echo small >a-data/small; noise >old; git add .; git commit -qm 1; noise >old",
		WORDS("-o", "undo.max_size=3M"));

	assert_succeeds(bash(client, "true"),
	                "undo.max_size, or its disk was full (first at a-data/rows)");
	assert_lacks(bash(client, "true")->text, "undo");
	assert_contains(agentctl(*state, "-o", "undo.max_size=3M", "doctor").out, "a-data/rows");
	assert_fails(bash(client, "rm -r a-data"), "delete-untracked");
	assert_fails(bash(client, "rm -rf ./*"), "delete-untracked");
	assert_succeeds(
		bash(client,
	             "rm -r old a-data/small; find .git/objects -type f -size +99k -delete"),
		"[changed 2 files: D a-data/small, D old; git: its own data]");
	assert_contains(undo(client, "{}"), "\"left_count\":0");
	assert_succeeds(bash(client, "rm a-data/rows"), "undo does not track a-data/rows]");
}

static void a_branch_is_kept_while_there_is_room_for_sources(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		THREE_COMMITS "; for n in {1..26}; do head -c 100000 /dev/urandom >s$n; done",
		WORDS("-o", "undo.max_size=3M"));

	assert_succeeds(bash(client, "true"), "its disk was full (first at .git/");
	assert_succeeds(bash(client, "git commit -q --allow-empty -m 4"), "git: main: ");
	assert_done(undo(client, "{'force':true}")); /* since what is staged was not kept */
	assert_string_equal(host_shell(*state, "git log -1 --format=%s"), "3\n");
}

static void many_ignored_files_do_not_crowd_out_sources(void **state)
{
	g_autoptr(Client) client = start_after(
		*state,
		"echo '/d*/' >.gitignore; for d in d{1..9} s{1..3}; do mkdir -p $d/e; touch $d/e/{1..9}; done",
		WORDS("-o", "undo.max_files=80"));

	assert_succeeds(bash(client, "rm s?/e/1"),
	                "[changed 3 files: D s1/e/1, D s2/e/1, D s3/e/1]");
}

static void a_preview_changes_nothing_and_a_file_can_be_left_out(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "mkdir d; echo 1 | tee a b d/c");
	put_file(*state, "b", "the user's");

	const char *preview = assert_exits(agentctl(*state, "undo", "--dry-run"), 0).out;

	assert_contains(preview, "Would undo ");
	assert_contains(preview, "  D a\n  D b\n  D d/c\n");
	assert_contains(preview, "b: it has changed since");
	assert_contains(assert_exits(agentctl(*state, "undo", "--except", "c"), 1).err,
	                "'c' is not among the changes");
	assert_contains(undo(client, "{'except':'b'}"), "refused: 'except' has the wrong type");
	assert_true(file_exists(*state, "a"));
	assert_exits(agentctl(*state, "undo", "--except", "./b", "--except", "d/"), 0);
	assert_string_equal(host_shell(*state, "find * -type f"), "b\nd/c\n");
}

static void a_folder_keeps_its_setgid_bit(void **state)
{
	host_shell(*state, "chmod 2775 .; mkdir -m 2775 d; echo a >d/a");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client, "rm -r d");
	assert_done(undo(client, "{}"));
	assert_string_equal(host_shell(*state, "stat -c %a d"), "2775\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_result_says_what_moved_and_names_none_of_gits_files),
		scratch_test(a_refreshed_index_is_neither_a_change_nor_a_conflict),
		scratch_test(git_still_sees_an_edit_that_was_made_in_the_second_of_its_index),
		scratch_test(objects_that_later_work_needs_are_never_removed),
		scratch_test(the_traces_of_the_users_git_do_not_stop_an_undo),
		scratch_test(a_ref_that_git_has_packed_since_is_not_passed_over),
		scratch_test(only_ignored_folders_that_can_be_rebuilt_are_left_out),
		scratch_test(an_ignored_folder_with_files_of_gits_is_tracked_whatever_its_name),
		scratch_test(a_renamed_folder_goes_back_whole_and_forward_again),
		scratch_test(undo_does_not_claim_a_later_change_to_what_it_never_kept),
		scratch_test(a_change_to_a_large_file_costs_about_its_own_size),
		scratch_test(a_file_larger_than_the_keepers_memory_comes_back),
		scratch_test(sources_come_first_then_history_and_what_is_left_out_is_named),
		scratch_test(a_branch_is_kept_while_there_is_room_for_sources),
		scratch_test(many_ignored_files_do_not_crowd_out_sources),
		scratch_test(a_preview_changes_nothing_and_a_file_can_be_left_out),
		scratch_test(a_folder_keeps_its_setgid_bit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
