/* The chat, through a pseudo-terminal. */
#include <signal.h>
#include <termios.h>

#include "tests/support/agentctl.h"
#include "tests/support/mock_model.h"
#include "tests/support/processes.h"
#include "tests/support/terminal.h"

#define ASKED RUNS("git reset --hard; echo >> ran")
#define WAITS "until [ -e go ]; do sleep 0.01; done"

static Terminal *start_chat(Scratch *scratch, int columns)
{
	Terminal *terminal = terminal_start(scratch, columns, WORDS(PROGRAM("agentctl")));

	terminal_expect_last(terminal, "\n>");
	return terminal;
}

/* Types, and waits for the prompt after `last`, the last row that the turn prints. */
static void converse(Terminal *terminal, const char *keys, const char *last)
{
	terminal_type(terminal, keys);
	terminal_expect_last(terminal, format("%s\n\n>", last));
}

static void assert_ends(Terminal *terminal, int status)
{
	struct termios modes;

	assert_int_equal(terminal_finish(terminal), status);
	assert_int_equal(tcgetattr(terminal->master, &modes), 0);
	assert_int_equal(modes.c_lflag & (ECHO | ICANON), ECHO | ICANON);
}

static void leave(Terminal *terminal)
{
	terminal_type(terminal, CTRL_D);
	assert_ends(terminal, 0);
}

static void an_answer_is_rendered_and_an_edit_is_a_coloured_diff(void **state)
{
	put_file(*state, "file", "old\n");
	script_model(*state, CALLS("edit_file", "'path':'file','old_text':'old','new_text':'new'"),
	             SAYS("It is **done**:\\n\\n* one\\n* two"));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "edit it\r", "  - old\n  + new\n\nIt is done:\n\n• one\n• two");
	assert_contains(terminal_screen(terminal), "> edit it\n✓ edit_file file  ");
	assert_contains(terminal->raw->str, "\033[1mdone\033[0m");
	assert_contains(terminal->raw->str, "\033[31m- old");
	assert_contains(terminal->raw->str, "\033[32m+ new");
	leave(terminal);
}

static void no_color_means_no_colour(void **state)
{
	scratch_setenv(*state, "NO_COLOR", "1");
	script_model(*state, RUNS("false"), SAYS("It is **done**."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "hello\r", "It is done.");
	assert_false(g_regex_match_simple("\033\\[[0-9;]*m", terminal->raw->str, 0, 0));
}

static void a_dumb_terminal_gets_no_escape_sequence(void **state)
{
	scratch_setenv(*state, "TERM", "dumb");
	script_model(*state, RUNS("true"), SAYS("It is **done**."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "hello\r", "It is done.");
	assert_lacks(terminal->raw->str, "\033");
}

static void output_shows_while_a_command_runs_and_a_narrow_window_stays_tidy(void **state)
{
	script_model(*state, RUNS("seq -f line%g 9; " WAITS),
	             SAYS("These words are wrapped at spaces."));

	g_autoptr(Terminal) terminal = start_chat(*state, 24);

	terminal_type(terminal, "hello\r");
	terminal_expect(terminal, "  line4\n  line5\n  line6\n  line7\n  line8\n  line9");
	put_file(*state, "go", "");
	terminal_expect_last(
		terminal,
		"  line9\n  [changed 1 file: A go]\n\nThese words are wrapped\nat spaces.\n\n>");
	if (!g_regex_match_simple("> hello\n✓ bash seq[^\n]*…  \\S+s\n  line8\n",
	                          terminal_screen(terminal), 0, 0))
		fail_msg("%s", terminal_screen(terminal));
}

static void ctrl_c_stops_the_turn_and_keeps_the_conversation(void **state)
{
	script_model(*state, RUNS("echo $((6 * 7))x; " WAITS), SAYS("Still here."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	terminal_expect(terminal, "42x");
	converse(terminal, CTRL_C, "Stopped.");
	converse(terminal, "go on\r", "Still here.");
	assert_contains(agentctl(*state, "audit").out, "cancelled");
	leave(terminal);
}

static void ctrl_c_at_the_prompt_drops_the_line(void **state)
{
	script_model(*state, SAYS("One."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "never sent");
	terminal_expect(terminal, "never sent");
	terminal_type(terminal, CTRL_C);
	terminal_expect_last(terminal, "\n>");
	converse(terminal, "hello\r", "\n> hello\nOne.");
	leave(terminal);
}

static void a_signal_at_the_prompt_ends_the_chat_and_restores_the_terminal(void **state)
{
	script_model(*state, SAYS("One."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	kill(terminal->pid, SIGTERM);
	assert_ends(terminal, 128 + SIGTERM);
}

static void words_and_calls_are_parted_by_a_blank_row(void **state)
{
	script_model(*state,
	             "{'text':'First.','calls':[{'name':'task_list'},{'name':'task_list'}]}",
	             SAYS("Last."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "hello\r", "Last.");
	if (!g_regex_match_simple("> hello\nFirst.\n\n(✓ task_list[^\n]*\n){2}\nLast.",
	                          terminal_screen(terminal), 0, 0))
		fail_msg("%s", terminal_screen(terminal));
}

static void pasted_lines_and_alt_enter_make_one_message(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	mock_reply(mock, "{'text': 'One.'}");
	converse(terminal, "\033[200~first\r\tsecond\033[201~\033\rthird\r", "% full");
	assert_int_equal(mock_request_count(mock), 1);
	assert_contains(mock_request(mock, 0), "\"first\\n\\tsecond\\nthird\"");
}

static void a_retry_a_summary_and_the_tokens_used_are_shown(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 120);

	mock_reply(mock, "{'status': 529, 'error': 'Overloaded', 'header': 'retry-after-ms: 1'}");
	mock_reply(mock, "{'text': 'One.', 'input': 50000, 'cached': 40000}");
	converse(terminal, "hello\r", "; context 25% full");
	assert_contains(terminal_screen(terminal), "! Trying again in 0.0 s (1 of 6): ");
	assert_contains(terminal_screen(terminal), "One.\ntokens: 50000 in (40000 cached), ");
	mock_summarise_with(mock, quoted_json("{'text': 'The gist.'}"));
	converse(terminal, "/compact\r", " out");
	assert_contains(terminal_screen(terminal), "! Summarised: ");
}

static void diff_shows_the_last_turn_as_text_and_undo_takes_it_back(void **state)
{
	script_model(*state, RUNS("echo one >a"), SAYS("One."), RUNS("printf two\\u001b[2J >b"),
	             RUNS("rm a"), SAYS("Two."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "first\r", "One.");
	converse(terminal, "second\r", "Two.");
	converse(terminal, "/diff\r", "-one");
	assert_contains(terminal_screen(terminal), "+two\\");
	assert_lacks(terminal_screen(terminal), "+one");
	converse(terminal, "/undo\r", "  A a\n  D b");
	assert_string_equal(host_shell(*state, "ls"), "a\n");
	leave(terminal);
	host_shell(*state, "grep -rac 'The user undid.*A a, D b' ~/.local/state/agentd");
}

static void history_outlasts_the_chat(void **state)
{
	script_model(*state, SAYS("One."));

	g_autoptr(Terminal) first = start_chat(*state, 80);

	converse(first, "café au lait\r", "One.");
	leave(first);

	g_autoptr(Terminal) second = start_chat(*state, 80);

	converse(second, UP "\r", "> café au lait\nOne.");
}

static void nothing_from_a_model_or_a_command_drives_the_terminal(void **state)
{
	script_model(*state, RUNS("printf \\\"\\\\033]0;a\\\\007\\\" # \\u001b]0;b\\u0007"),
	             CALLS("write_file", "'path':'\\u001b]0;c','content':'\\u001b]0;d'"),
	             SAYS("\\u001b]0;e\\u0007 \\u009d0;f"));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "hello\r", "\\x1b]0;e\\x07 \\u009d0;f");
	assert_contains(terminal_screen(terminal), "write_file \\x1b]0;c");
	assert_lacks(terminal->raw->str, "\033]");
	assert_lacks(terminal->raw->str, "\a");
}

static void an_approval_shows_the_whole_command_as_text(void **state)
{
	script_model(*state, RUNS("git reset --hard; touch ran #\\u001b[2K\\rls\\nRun it?"),
	             SAYS("Done."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	terminal_expect_last(terminal, "[N]o:");
	assert_contains(terminal_screen(terminal),
	                "git reset --hard; touch ran #\\x1b[2K\\rls\n│ Run it?\n");
	converse(terminal, "\r", "Done.");
	assert_contains(terminal_screen(terminal), "  denied  ");
	assert_lacks(terminal_screen(terminal), "Dangerous");
	assert_false(file_exists(*state, "ran"));
}

static void yes_approves_once_and_always_lasts_for_the_conversation(void **state)
{
	script_model(*state, ASKED, SAYS("One."), ASKED, ASKED, SAYS("Two."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	terminal_expect_last(terminal, "[N]o:");
	converse(terminal, "y\r", "One.");
	terminal_type(terminal, "again\r");
	terminal_expect_last(terminal, "[N]o:");
	converse(terminal, "a\r", "Two.");
	assert_string_equal(file_text(*state, "ran"), "\n\n\n");
}

static void what_was_typed_ahead_approves_nothing(void **state)
{
	script_model(*state, RUNS("echo $((6 * 7))x; " WAITS), ASKED, SAYS("Done."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	terminal_expect(terminal, "42x");
	terminal_type(terminal, "y\r");
	put_file(*state, "go", "");
	terminal_expect_last(terminal, "[N]o:");
	converse(terminal, CTRL_C, "Stopped.");
	assert_false(file_exists(*state, "ran"));
}

static void slash_commands_work_and_a_path_is_not_one(void **state)
{
	script_model(*state, CALLS("task_create", "'subject':'Paint the fence'"), SAYS("Noted."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	converse(terminal, "/etc/hosts is wrong\r", "Noted.");
	converse(terminal, "/tasks\r", "Paint the fence");
	converse(terminal, "/halp\r", "/help lists the commands");
	converse(terminal, "/help\r", "earlier messages");
	converse(terminal, "/new\r", "This is a new conversation.");
	terminal_type(terminal, "/quit\r");
	assert_int_equal(terminal_finish(terminal), 0);
}

static void continuing_shows_the_conversation_so_far(void **state)
{
	script_model(*state, RUNS("echo printed"), SAYS("It is **done**."));
	assert_exits(agentctl(*state, "ask", "the first question"), 0);

	g_autoptr(Terminal) terminal = terminal_start(*state, 80, AGENTCTL("--continue"));

	terminal_expect_last(terminal, "\n>");
	assert_contains(terminal_screen(terminal),
	                "> the first question\n✓ bash echo printed\n  printed\n\nIt is done.\n");
	leave(terminal);
}

static void a_signal_at_the_prompt_spares_the_script_that_runs_the_chat(void **state)
{
	script_model(*state, SAYS("One."));

	g_autoptr(Terminal) terminal =
		terminal_start(*state, 80, WORDS("sh", "-c", PROGRAM("agentctl") "; exit 7"));

	terminal_expect_last(terminal, "\n>");

	pid_t chat = child_of(terminal->pid, 0);

	assert_true(chat > 0);
	kill(chat, SIGTERM);
	assert_ends(terminal, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_answer_is_rendered_and_an_edit_is_a_coloured_diff),
		scratch_test(no_color_means_no_colour),
		scratch_test(a_dumb_terminal_gets_no_escape_sequence),
		scratch_test(output_shows_while_a_command_runs_and_a_narrow_window_stays_tidy),
		scratch_test(ctrl_c_stops_the_turn_and_keeps_the_conversation),
		scratch_test(ctrl_c_at_the_prompt_drops_the_line),
		scratch_test(a_signal_at_the_prompt_ends_the_chat_and_restores_the_terminal),
		scratch_test(words_and_calls_are_parted_by_a_blank_row),
		scratch_test(pasted_lines_and_alt_enter_make_one_message),
		scratch_test(a_retry_a_summary_and_the_tokens_used_are_shown),
		scratch_test(diff_shows_the_last_turn_as_text_and_undo_takes_it_back),
		scratch_test(history_outlasts_the_chat),
		scratch_test(nothing_from_a_model_or_a_command_drives_the_terminal),
		scratch_test(an_approval_shows_the_whole_command_as_text),
		scratch_test(yes_approves_once_and_always_lasts_for_the_conversation),
		scratch_test(what_was_typed_ahead_approves_nothing),
		scratch_test(slash_commands_work_and_a_path_is_not_one),
		scratch_test(continuing_shows_the_conversation_so_far),
		scratch_test(a_signal_at_the_prompt_spares_the_script_that_runs_the_chat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
