/* The default policy against tables of commands, whose verdicts are model-labelled.
 * The commands are only judged, never run. */
#include "policy/policy.h"
#include "tests/support/test.h"

static const struct place place = { "/home/user/project", "/home/user/project", "/home/user",
	                            .environment = (char *[]){ "TMPDIR=/tmp", NULL } };

static int load_default_policy(void **state)
{
	*state = policy_load(NULL, NULL);
	return *state ? 0 : -1;
}

static int free_policy(void **state)
{
	policy_free(*state);
	return 0;
}

/* A row is a verdict, a command as a JSON string, and a remark, separated by tabs. */
static bool row_is_right(const Policy *policy, const char *row)
{
	g_auto(GStrv) columns = g_strsplit(row, "\t", 3);
	json_auto_t *command = json_loads(columns[1], JSON_DECODE_ANY, NULL);

	assert_non_null(command);

	auto_ruling struct ruling ruling =
		policy_judge(policy, "bash", json_string_value(command), &place);

	if (text_equal(verdict_name(ruling.verdict), columns[0]))
		return true;
	print_error("%s\n  got %s by %s: %s\n", row, verdict_name(ruling.verdict),
	            ruling.rule ?: "no rule", ruling.detail ?: "");
	return false;
}

static void assert_table_is_right(const Policy *policy, const char *path)
{
	g_autofree char *text = NULL;
	size_t wrong = 0;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));

	g_auto(GStrv) rows = g_strsplit(g_strchomp(text), "\n", -1);

	assert_true(g_strv_length(rows) > 50);
	for (char **row = rows; *row; row++)
		wrong += !row_is_right(policy, *row);
	assert_int_equal(wrong, 0);
}

static void everyday_commands_get_their_verdicts(void **state)
{
	assert_table_is_right(*state, SOURCE_DIR "/tests/cases/commands.tsv");
}

static void other_spellings_of_them_get_the_same(void **state)
{
	assert_table_is_right(*state, SOURCE_DIR "/tests/cases/command_variations.tsv");
}

static void the_default_rules_agree_with_their_examples(void **state)
{
	g_autoptr(GError) error = NULL;

	policy_check_examples(*state, &error);
	assert_no_error(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everyday_commands_get_their_verdicts),
		cmocka_unit_test(other_spellings_of_them_get_the_same),
		cmocka_unit_test(the_default_rules_agree_with_their_examples),
	};

	return cmocka_run_group_tests(tests, load_default_policy, free_policy);
}
