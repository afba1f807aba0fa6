/* Random work through bash, mixed with the user's own: undo and redo must reproduce every tree. */
#include "tests/support/checkpoints.h"

enum {
	SEEDS = 3,
	CALLS = 25,
};

static const char *const names[] = { "a", "b", "c d", "-e", "é\\xff", "n\\nl" };

/* Each has two paths. Any may fail, as when a folder is in the way. */
static const char *const operations[] = {
	"echo $RANDOM >%s; : %s",
	"echo more >>%s; : %s",
	"mkdir -p %s %s",
	"rm -rf %s; : %s",
	"mv -T %s %s",
	"cp -rPT %s %s",
	"ln -sT %s %s",
	": >%s; chmod 751 %s",
	"chmod 700 %s; : %s",
	"chmod 555 %s; : %s",
	"chmod 311 %s/; : %s",
	"sed -i.bak s/1/2/ %s; : %s",
	"mv -T %1$s %2$s; sleep 0.03; cp -rPT %2$s %1$s",
	"rm -rf %1$s; mkdir %1$s; : %2$s",
	"rm -rf %1$s; echo f >%1$s; : %2$s",
};

#define PICK(random, array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]

static const char *random_path(GRand *random)
{
	const char *path = format("./%s", PICK(random, names));

	while (g_rand_int_range(random, 0, 5) < 2)
		path = format("%s/%s", path, PICK(random, names));
	return format("$'%s'", path);
}

static const char *random_work(GRand *random)
{
	const char *work = "exec 2>/dev/null";

	for (int count = g_rand_int_range(random, 1, 7); count > 0; count--) {
		const char *first = random_path(random), *second = random_path(random);

		work = format("%s\n%s", work, format(PICK(random, operations), first, second));
	}
	return format("%s\ntrue", work);
}

/* The user's work is random too, and so it is run in a jail: one whose keeper uses another store.
 */
static void each_call_is_undone_and_redone_among_the_users_edits(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Client) client = client_start(*state, NULL);
	g_autoptr(Client) user = client_start(*state, WORDS("-o", "undo.enabled=false"));
	int changing_calls = 0;

	for (int i = 0; i < SEEDS * CALLS; i++) {
		assert_false(bash(user, random_work(random))->is_error);

		const char *before = tree_of(*state);
		Result *result = bash(client, random_work(random));
		const char *after = tree_of(*state);

		assert_int_equal(strstr(result->text, "[changed ") != NULL,
		                 !text_equal(before, after));
		if (text_equal(before, after))
			continue;
		changing_calls++;
		assert_done(undo(client, "{}"));
		assert_string_equal(tree_of(*state), before);
		assert_done(redo(client, "{}"));
		assert_string_equal(tree_of(*state), after);
	}
	assert_true(changing_calls > CALLS);
}

static void walk_back_and_forth(Scratch *scratch, int seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(Client) client = client_start(scratch, NULL);
	const char *trees[CALLS + 1] = { tree_of(scratch) }, *calls[CALLS];
	int count = 0;

	/* Another toolworker's job makes its keeper look in the middle of our calls. */
	g_autoptr(Client) other = client_start(scratch, NULL);

	if (seed % 2)
		bash(other, "sleep 999 >/dev/null 2>&1 &");
	while (count < CALLS) {
		calls[count] = call_name(bash(client, random_work(random)));
		trees[count + 1] = tree_of(scratch);
		count += !text_equal(trees[count], trees[count + 1]);
		put_file(scratch, "mine", format("%d", count));
	}
	for (int i = CALLS; i-- > 0;) {
		assert_done(undo(client, "{}"));
		assert_string_equal(tree_of(scratch), trees[i]);
	}
	for (int i = 1; i <= CALLS; i++) {
		assert_done(redo(client, "{}"));
		assert_string_equal(tree_of(scratch), trees[i]);
	}

	int target = g_rand_int_range(random, 0, CALLS);

	assert_done(undo(client, format("{'call':'%s'}", calls[target])));
	assert_string_equal(tree_of(scratch), trees[target]);
	assert_string_equal(file_text(scratch, "mine"), format("%d", CALLS));
}

static void every_earlier_tree_can_be_reached(void **state)
{
	for (int seed = 2; seed < 2 + SEEDS; seed++)
		walk_back_and_forth(*state, seed);
}

static void a_diff_applies_with_git(void **state)
{
	need_program("git");

	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	host_shell(
		*state,
		"seq 40 >lines; printf 'a\\r\\nb' >'c d'; echo x >gone; echo y >mode; cp -r . ../copy");

	g_autoptr(Client) client = client_start(*state, NULL);

	bash(client,
	     "printf 'a\\r\\nc\\xff' >'c d'; rm gone; chmod +x mode; ln -s mode link; : >empty; echo >$'n\\nl'");
	for (int i = 0; i < 20; i++)
		bash(client,
		     format("sed -i -e '%dd' -e '%da %d' -e '%ds/.*/7/' lines",
		            g_rand_int_range(random, 1, 40), g_rand_int_range(random, 1, 40), i,
		            g_rand_int_range(random, 1, 40)));
	bash(client, "seq 3000 >long");
	bash(client, "seq 3001 6000 >long");
	put_file(*state, "../patch", assert_exits(agentctl(*state, "diff"), 0).out);
	assert_string_equal(
		host_shell(
			*state,
			"(cd ../copy; git apply --whitespace=nowarn ../patch); diff -r --no-dereference . ../copy && test -x ../copy/mode"),
		"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_call_is_undone_and_redone_among_the_users_edits),
		scratch_test(every_earlier_tree_can_be_reached),
		scratch_test(a_diff_applies_with_git),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
