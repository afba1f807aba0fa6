/* Finding, resuming and deleting stored conversations. */
#include "tests/support/agentctl.h"

static const char *latest_id(Scratch *scratch)
{
	json_auto_t *listed =
		json_lines(assert_exits(agentctl(scratch, "sessions", "--json"), 0).out);

	return format("%s", json_get_text(json_array_get(listed, 0), "sessionId"));
}

static void conversations_are_listed_by_workspace(void **state)
{
	const char *other = scratch_path(*state, "../other");

	script_model(*state, SAYS("Yes."));
	put_file(*state, "../other/file", "");
	assert_contains(assert_exits(agentctl(*state, "sessions", "--all"), 0).err,
	                "No conversation is stored.");
	assert_exits(agentctl(*state, "ask", "First question"), 0);
	assert_contains(agentctl(*state, "sessions").out, format("%.8s", latest_id(*state)));
	assert_contains(agentctl(*state, "--workspace", other, "sessions").err,
	                "--all lists the others");
	assert_contains(agentctl(*state, "--workspace", other, "sessions", "--all").out,
	                "First question");
}

static void the_start_of_an_id_is_enough_to_resume_or_delete(void **state)
{
	script_model(*state, SAYS("Yes."));
	assert_exits(agentctl(*state, "ask", "First question"), 0);

	const char *first = latest_id(*state), *start = format("%.8s", first);

	assert_exits(agentctl(*state, "ask", "Second question"), 0);
	assert_string_not_equal(latest_id(*state), first);
	assert_exits(agentctl(*state, "ask", "--resume", start, "And then?"), 0);
	assert_string_equal(latest_id(*state), first);
	assert_exits(agentctl(*state, "sessions", "--delete", start), 0);
	assert_lacks(agentctl(*state, "sessions").out, "First question");
	assert_contains(agentctl(*state, "sessions").out, "Second question");
	assert_contains(assert_exits(agentctl(*state, "sessions", "--delete", start), 1).err,
	                start);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(conversations_are_listed_by_workspace),
		scratch_test(the_start_of_an_id_is_enough_to_resume_or_delete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
