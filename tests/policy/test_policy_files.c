#include "policy/policy.h"
#include "tests/support/scratch.h"

static const struct place place = { "/home/user/project", "/home/user/project", "/home/user" };

static Policy *try_policy(Scratch *scratch, const char *text, GError **error)
{
	put_file(scratch, "my.policy", text);
	return policy_load(WORDS(scratch_path(scratch, "my.policy")), error);
}

static Policy *policy_with(Scratch *scratch, const char *text)
{
	g_autoptr(GError) error = NULL;
	Policy *policy = try_policy(scratch, text, &error);

	assert_no_error(error);
	return policy;
}

/* "VERDICT RULE: DETAIL", as far as there is one. */
static const char *judge_at(const Policy *policy, const char *tool, const char *command,
                            const struct place *where)
{
	auto_ruling struct ruling ruling = policy_judge(policy, tool, command, where);

	return format("%s%s%s%s%s", verdict_name(ruling.verdict), ruling.rule ? " " : "",
	              ruling.rule ?: "", ruling.detail ? ": " : "", ruling.detail ?: "");
}

static const char *judge(const Policy *policy, const char *command)
{
	return judge_at(policy, "bash", command, &place);
}

static void a_ruling_shows_the_command_as_it_would_run(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "");

	assert_string_equal(judge(policy, "rm -rf \"$OUT\"/*"),
	                    "deny delete-outside: rm -rf /* ($OUT is not set)");
	assert_string_equal(judge(policy, "cd / && rm -r *"),
	                    "deny delete-outside: rm -r * (in /)");
	assert_string_equal(judge(policy, "sudo $(date) $'\\e\\xff'"),
	                    "deny privilege: sudo ... \\x1b\\xff");
	assert_string_equal(judge(policy, "ls; done"),
	                    "ask unreadable: expected the end of a command at 'done'");
	assert_contains(policy_reason(policy, "privilege"), "by installing into the workspace");
	assert_null(policy_reason(policy, "no-such-rule"));
}

static void the_workspace_is_not_the_system_wherever_it_lies(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "");
	const struct place in_usr = { "/usr/local", "/usr/local/src", "/root" };
	const struct place in_tmp = { "/tmp/[1]/app", "/tmp/[1]/app", "/" };

	assert_string_equal(judge_at(policy, "bash", "rm -rf ../bin ../*", &in_usr), "allow");
	assert_contains(judge_at(policy, "bash", "rm -rf ../.git", &in_usr), "deny delete-history");
	assert_string_equal(judge_at(policy, "bash", "rm -rf * /tmp/other", &in_tmp), "allow");
	assert_contains(judge_at(policy, "bash", "rm -rf /tmp/*", &in_tmp), "deny delete-outside");
}

static void a_user_adds_a_rule(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "[paths data]\n"
	                                               "paths = ./data ./data/*\n"
	                                               "[rule careful]\n"
	                                               "verdict = ask\n"
	                                               "reason = Check first.\n"
	                                               "match = npm|yarn publish !--dry-run\n"
	                                               "match = terraform -auto-approve\n"
	                                               "match = ./scripts/deploy.sh any:prod\n"
	                                               "match = rm|> @data\n");

	assert_string_equal(judge(policy, "make && yarn publish"), "ask careful: yarn publish");
	assert_string_equal(judge(policy, "npm publish --dry-run; npm run publish"), "allow");
	assert_contains(judge(policy, "terraform apply -auto-approve"), "ask careful");
	assert_contains(judge(policy, "cd scripts; ./deploy.sh -v eu prod"), "ask careful");
	assert_contains(judge(policy, "echo > data/a.csv"), "ask careful");
	assert_string_equal(policy_reason(policy, "careful"), "Check first.");
}

static void a_user_overrides_extends_and_switches_off_rules(void **state)
{
	g_autoptr(Policy) policy =
		policy_with(*state, "[rule git-force-push]\nverdict = deny\n"
	                            "[rule privilege]\nmatch = please\n"
	                            "[rule git-discard]\nmatch =\nmatch = git gc\n"
	                            "[rule power]\nenabled = false\n");

	assert_contains(judge(policy, "git push -f"), "deny git-force-push");
	assert_contains(judge(policy, "please ls"), "deny privilege");
	assert_contains(judge(policy, "sudo ls"), "deny privilege");
	assert_contains(judge(policy, "git gc"), "ask git-discard");
	assert_string_equal(judge(policy, "git reset --hard; reboot"), "allow");
}

static void an_exception_covers_only_the_command_that_it_matches(void **state)
{
	g_autoptr(Policy) policy =
		policy_with(*state, "[rule my-branch]\nverdict = allow\n"
	                            "reason = Mine.\nmatch = git push origin wip\n");

	assert_contains(judge(policy, "git push -f origin wip"), "allow my-branch");
	assert_contains(judge(policy, "git push -f origin wip; git push -f"), "ask git-force-push");
}

static void the_advice_on_allowing_a_rule_allows_that_rule_alone(void **state)
{
	g_autoptr(Policy) before = policy_with(*state, "");
	g_autofree char *advice = policy_how_to_allow(before, "delete-history");
	g_autoptr(Policy) after = policy_with(*state, advice);

	assert_contains(judge(after, "rm -rf .git"), "allow");
	assert_contains(judge(after, "rm -rf .git /"), "deny delete-outside");
	assert_true(policy_check_examples(after, NULL));
}

static void a_whole_tool_takes_a_verdict(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "[tool bash]\nverdict = ask\n"
	                                               "[tool write_file]\nverdict = deny\n"
	                                               "reason = Use edit_file.\n");
	g_autofree char *advice = policy_how_to_allow(policy, "tool:bash");

	assert_string_equal(judge(policy, "ls"), "ask tool:bash");
	assert_contains(judge(policy, "reboot"), "deny power");
	assert_string_equal(judge_at(policy, "write_file", NULL, &place), "deny tool:write_file");
	assert_string_equal(judge_at(policy, "read_file", NULL, &place), "allow");
	assert_string_equal(policy_reason(policy, "tool:write_file"), "Use edit_file.");
	assert_contains(policy_reason(policy, "tool:bash"), "every use of this tool");
	assert_contains(advice, "[tool bash]\nverdict = allow");
}

static void a_slip_in_the_name_of_a_tool_is_named(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "[tool Bash]\nverdict = deny\n");
	g_autoptr(GError) error = NULL;

	assert_true(policy_check_tools(policy, WORDS("grep", "Bash"), NULL));
	assert_false(policy_check_tools(policy, WORDS("grep", "bash"), &error));
	assert_contains(error->message,
	                "my.policy:1: there is no tool 'Bash'; did you mean 'bash'?");
}

static void a_file_works_as_editors_save_it(void **state)
{
	g_autoptr(Policy) policy = policy_with(
		*state, "\xef\xbb\xbf# C:\\\r\n\r\n  [ rule  mine ] \r\n\tverdict=deny \r\n"
			"reason =  Two \\ \r\n   lines.\r\nmatch =\tmake \t clean");

	assert_contains(judge(policy, "make clean"), "deny mine");
	assert_string_equal(policy_reason(policy, "mine"), "Two lines.");
}

static void a_mistake_is_named_with_its_file_and_line(void **state)
{
	static const char *const cases[][2] = {
		{ "verdict = ask", ":1: 'verdict' needs a heading above it" },
		{ "\n[power]", ":2: a heading is a kind and a one-word name" },
		{ "[rule power", ":1: a heading is a kind and a one-word name" },
		{ "[rules power]", ":1: 'rules' is not a kind of section; use one of: rule, tool" },
		{ "[rule tool:bash]", ":1: a rule for a whole tool is headed [tool bash]" },
		{ "[rule power]\nverdict ask", ":2: expected 'key = value'" },
		{ "[rule power]\nverdit = ask", ":2: 'verdit' is not a key of this section" },
		{ "[tool bash]\nmatch = ls", ":2: 'match' is not a key of this section" },
		{ "[rule power]\nreason = a \\\nb\nverdict = block",
		  ":4: 'block' is not a choice" },
		{ "[rule powr]\nenabled = false",
		  ":1: [rule powr] has no 'verdict'; did you mean [rule power]?" },
		{ "[rule quite-new]\nverdict = ask\nreason = No.",
		  ":1: [rule quite-new] has no 'match'" },
		{ "[rule power]\nmatch = rm @nowhere", ":2: there is no [paths nowhere]" },
		{ "[rule power]\nmatch = a | b", ":2: a term is empty" },
		{ "[rule power]\nmatch = a is:odd", ":2: there is no trait 'is:odd'" },
		{ "[paths home]\npaths = notes", ":2: 'notes' must begin with /, ~/ or ./" },
		{ "[guard git-hooks]\npaths = ./hooks/", ":2: './hooks/' can never match" },
		{ "#\n# caf\xe9", ":2: this is not UTF-8 text" },
		{ "# Ours\r[tool bash]\rverdict = deny\r", ":1: a line ends in CR alone" },
		{ "#\u00a0\n[rule power]\nmatch = a\u00a0b",
		  ":3: this line holds a no-break space" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(try_policy(*state, cases[i][0], &error));
		assert_contains(error->message, format("my.policy%s", cases[i][1]));
	}
}

static void a_missing_file_is_an_error(void **state)
{
	g_autoptr(GError) error = NULL;

	assert_null(policy_load(WORDS(scratch_path(*state, "absent.policy")), &error));
	assert_contains(error->message, "absent.policy");
}

static void an_example_that_disagrees_with_its_rule_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "[rule power]\ncatches = sudo ls",
		  "my.policy:2: rule power does not catch: sudo ls" },
		{ "[rule power]\nspares = halt", "my.policy:2: rule power does not spare: halt" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Policy) policy = policy_with(*state, cases[i][0]);
		g_autoptr(GError) error = NULL;

		assert_false(policy_check_examples(policy, &error));
		assert_contains(error->message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_ruling_shows_the_command_as_it_would_run),
		scratch_test(the_workspace_is_not_the_system_wherever_it_lies),
		scratch_test(a_user_adds_a_rule),
		scratch_test(a_user_overrides_extends_and_switches_off_rules),
		scratch_test(an_exception_covers_only_the_command_that_it_matches),
		scratch_test(the_advice_on_allowing_a_rule_allows_that_rule_alone),
		scratch_test(a_whole_tool_takes_a_verdict),
		scratch_test(a_slip_in_the_name_of_a_tool_is_named),
		scratch_test(a_file_works_as_editors_save_it),
		scratch_test(a_mistake_is_named_with_its_file_and_line),
		scratch_test(a_missing_file_is_an_error),
		scratch_test(an_example_that_disagrees_with_its_rule_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
