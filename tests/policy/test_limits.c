/* Commands that are huge, deep or broken. They are only judged, never run. */
#include "policy/policy.h"
#include "tests/support/test.h"

enum {
	MEBIBYTE = 1 << 20,
};

static const struct place place = { "/home/user/project", "/home/user/project", "/home/user" };

/* `head`, then `middle` over and over up to `size`, then `tail`. */
static struct ruling judge_repeated(const char *head, const char *middle, const char *tail,
                                    size_t size)
{
	g_autoptr(Policy) policy = policy_load(NULL, NULL);
	g_autoptr(GString) command = g_string_new(head);

	while (command->len < size)
		g_string_append(command, middle);

	struct ruling ruling =
		policy_judge(policy, "bash", g_string_append(command, tail)->str, &place);

	ruling.rule = g_intern_string(ruling.rule);
	return ruling;
}

static void a_huge_command_is_read_to_its_end(void **state)
{
	static const char *const shapes[][3] = {
		{ "", "make -C lib all; ", "reboot" },
		{ "", "grep -v pattern | ", "reboot" },
		{ "rm -f ", "build/object.o ", "; reboot" },
		{ "cat > f <<E\n", "a line with $HOME in it\n", "E\nreboot" },
		{ "git commit -m \"$(cat <<'E'\n", "it's long\n", "E\n)\"; reboot" },
		{ "echo '", "x", "'; reboot" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
		auto_ruling struct ruling ruling =
			judge_repeated(shapes[i][0], shapes[i][1], shapes[i][2], MEBIBYTE);

		assert_string_equal(ruling.rule, "power");
	}
}

static void what_is_too_deep_or_too_large_is_asked_about_with_the_reason(void **state)
{
	static const char *const shapes[][4] = {
		{ "", "( ", "", "nested more than 64 deep" },
		{ "echo ", "$(", "", "nested more than 64 deep" },
		{ "echo ", "${x:-", "", "nested more than 64 deep" },
		{ "echo ", "\"$((", "", "nested more than 64 deep" },
		{ "", "if ", "", "nested more than 64 deep" },
		{ "", "f() ", "", "nested more than 64 deep" },
		{ "", "cat <<E\n$(", "", "nested more than 64 deep" },
		{ "", "nice ", "ls", "nested too deeply" },
		{ "x='eval $x'; eval $x", " ", "", "nested too deeply" },
		{ "x=ab; ", "x=$x$x; ", "", "expands to too much text" },
		{ "echo ", "{a,b,c,d,e,f,g,h}", "", "expands to too much text" },
		{ "cat <<'", "a\n", "'", "must be one line" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
		auto_ruling struct ruling ruling =
			judge_repeated(shapes[i][0], shapes[i][1], shapes[i][2], 1500);

		assert_int_equal(ruling.verdict, VERDICT_ASK);
		assert_string_equal(ruling.rule, "unreadable");
		assert_contains(ruling.detail, shapes[i][3]);
	}
}

static void nested_loops_are_not_too_much_work(void **state)
{
	g_autoptr(GString) loops = g_string_new(NULL);

	for (int i = 0; i < 12; i++)
		g_string_append(g_string_prepend(loops, "for x in 1 2 3 4 5 6 7 8 9; do echo $x; "),
		                "done; ");

	auto_ruling struct ruling ruling = judge_repeated(loops->str, "", "reboot", 0);

	assert_string_equal(ruling.rule, "power");
}

static void no_jumble_hides_a_denied_line_before_it(void **state)
{
	static const char *const pieces[] = {
		" ",   "\n",  ";",     "&",    "|",     "(",      ")",     "{ ",     "}",    "'",
		"\"",  "`",   "\\",    "$",    "${",    "$(",     "((",    "<<",     ">",    "x",
		"=",   ",",   "~",     "#",    "if ",   "fi",     "for ",  " in ",   "do ",  "done",
		"[[ ", " ]]", "case ", "esac", "eval ", "sh -c ", "find ", "xargs ", "\xff", "\1",
	};
	g_autoptr(Policy) policy = policy_load(NULL, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 5000; round++) {
		g_autoptr(GString) command = g_string_new("reboot\n");

		for (int count = g_rand_int_range(random, 1, 20); count; count--)
			g_string_append(command,
			                pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

		auto_ruling struct ruling ruling =
			policy_judge(policy, "bash", command->str, &place);

		assert_int_equal(ruling.verdict, VERDICT_DENY);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_huge_command_is_read_to_its_end),
		cmocka_unit_test(what_is_too_deep_or_too_large_is_asked_about_with_the_reason),
		cmocka_unit_test(nested_loops_are_not_too_much_work),
		cmocka_unit_test(no_jumble_hides_a_denied_line_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
