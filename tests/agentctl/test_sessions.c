/* Finding, resuming and deleting stored conversations. */
#include <sys/socket.h>

#include "tests/support/agentctl.h"
#include "tests/support/wire.h"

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

	const char *second = latest_id(*state);

	assert_exits(agentctl(*state, "ask", "Third question"), 0);
	assert_exits(
		agentctl(*state, "sessions", "--delete", second, "--delete", latest_id(*state)), 0);
	assert_lacks(agentctl(*state, "sessions").out, "question");
}

static void a_conversation_does_not_resume_in_another_workspace(void **state)
{
	script_model(*state, SAYS("Yes."));
	put_file(*state, "inner/file", "");
	assert_exits(agentctl(*state, "ask", "First question"), 0);

	struct run run = agentctl(*state, "--workspace", "inner", "ask", "--resume",
	                          latest_id(*state), "And?");

	assert_contains(assert_exits(run, 1).err,
	                format("belongs to the workspace %s\n", ((Scratch *)*state)->workspace));
}

static void a_conversation_that_an_editor_began_through_a_link_can_be_continued(void **state)
{
	auto_fd int editor = -1;

	script_model(*state, SAYS("Yes."));
	host_shell(*state, "ln -s \"$PWD\" ../link");

	pid_t relay = start_program(*state, AGENTCTL("acp"), &editor);
	const char *opened =
		wire_ask(editor, format("{'id':1,'method':'session/new','params':{'cwd':'%s'}}",
	                                scratch_path(*state, "../link")));

	wire_send(
		editor,
		format("{'id':2,'method':'session/prompt','params':{'prompt':[{'type':'text','text':'Go'}],%s",
	               strstr(opened, "'sessionId'")));
	shutdown(editor, SHUT_WR);
	assert_int_equal(stop_program(relay, 0), 0);
	assert_exits(agentctl(*state, "ask", "--continue", "And then?"), 0);
}

static void an_editor_gets_each_folder_that_it_names_but_never_the_home(void **state)
{
#define NEW_SESSION "{'id':1,'method':'session/new','params':{'cwd':'%s'}}"
	Scratch *scratch = *state;
	auto_fd int editor = -1, bound = -1;

	script_model(scratch, RUNS("touch here ../work/there"), SAYS("Yes."));
	put_file(scratch, "../other/file", "");
	start_program(scratch, WORDS("sh", "-c", "cd && exec " PROGRAM("agentctl") " acp"),
	              &editor);
	assert_contains(wire_ask(editor, format(NEW_SESSION, scratch->home)),
	                "is or contains the home folder");
	assert_contains(wire_ask(editor, format(NEW_SESSION, scratch->workspace)), "'sessionId'");

	const char *other = format(NEW_SESSION, scratch_path(scratch, "../other"));
	const char *opened = wire_ask(editor, other);

	wire_send(
		editor,
		format("{'id':2,'method':'session/prompt','params':{'prompt':[{'type':'text','text':'%*s'}],%s",
	               1 << 17, "Go", strstr(opened, "'sessionId'")));
	assert_eventually(file_exists(scratch, "../other/here"));
	assert_false(file_exists(scratch, "there"));

	start_program(scratch, AGENTCTL("acp", "--workspace", "."), &bound);
	assert_contains(wire_ask(bound, other), "is outside the workspace");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(conversations_are_listed_by_workspace),
		scratch_test(the_start_of_an_id_is_enough_to_resume_or_delete),
		scratch_test(a_conversation_does_not_resume_in_another_workspace),
		scratch_test(a_conversation_that_an_editor_began_through_a_link_can_be_continued),
		scratch_test(an_editor_gets_each_folder_that_it_names_but_never_the_home),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
