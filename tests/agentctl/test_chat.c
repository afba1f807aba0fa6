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

static void agree_to_undo(Terminal *terminal, const char *keys, const char *last)
{
	terminal_type(terminal, keys);
	terminal_expect_last(terminal, "a path to leave out:");
	converse(terminal, "y\r", last);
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
	if (!g_regex_match_simple("> hello\n✓ bash seq[^\n]*…  \\S+s\n  …\n  line8\n",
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

/* The terminal is not read meanwhile, as over a slow link. */
static void ctrl_c_loses_no_output_that_the_terminal_has_yet_to_show(void **state)
{
	script_model(*state, RUNS("for i in $(seq 20); do seq -f $i%070g 6; sleep 0.1; done; "
	                          "touch printed; " WAITS));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	assert_eventually(file_exists(*state, "printed"));
	converse(terminal, CTRL_C, "Stopped.");
	assert_contains(terminal_screen(terminal), "> hello\n✗ bash for");
	assert_lacks(terminal_screen(terminal), "00000");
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

static void esc_at_the_prompt_does_not_take_the_next_key(void **state)
{
	script_model(*state, SAYS("One."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "\033");
	terminal_expect_output(terminal);
	converse(terminal, "fix it\r", "> fix it\nOne.");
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
	agree_to_undo(terminal, "/undo\r", "  A a\n  D b");
	assert_string_equal(host_shell(*state, "ls"), "a\n");
	leave(terminal);
	host_shell(*state, "grep -rac 'The user undid.*A a, D b' ~/.local/state/agentd");
}

static void undo_shows_what_it_will_change_and_a_file_can_be_left_out(void **state)
{
	script_model(*state, RUNS("touch a b"), SAYS("Done."));

	g_autoptr(Terminal) terminal = start_chat(*state, 200);

	converse(terminal, "go\r", "Done.");
	terminal_type(terminal, "/undo\r");
	terminal_expect_last(terminal,
	                     "  D a\n  D b\nUndo that? [y]es, [N]o, or a path to leave out:");
	converse(terminal, "\r", "Nothing was taken back.");
	assert_string_equal(host_shell(*state, "ls"), "a\nb\n");
	terminal_type(terminal, "/undo\r");
	terminal_expect_last(terminal, "a path to leave out:");
	terminal_type(terminal, "c\r");
	terminal_expect_last(
		terminal, "cannot be left out.\nUndo that? [y]es, [N]o, or a path to leave out:");
	agree_to_undo(terminal, "b\r", "  D a\n  not restored: b (you left it out)");
	assert_string_equal(host_shell(*state, "ls"), "b\n");
	leave(terminal);
}

static void a_guards_repair_is_told_at_once_and_one_key_keeps_the_change(void **state)
{
	script_model(*state, RUNS("echo 1 >.mcp.json; sleep 99 >/dev/null 2>&1 &"),
	             SAYS("Started."));

	g_autoptr(Terminal) terminal = start_chat(*state, 400);

	terminal_type(terminal, "go\r");
	terminal_expect_last(terminal, "Keep the call's change after all? [y]es, [N]o:");
	converse(terminal, "y\r", "Started.");
	assert_string_equal(file_text(*state, ".mcp.json"), "1\n");

	terminal_type(terminal, "half typed");
	terminal_expect_last(terminal, "> half typed");
	put_file(*state, "draft", "mine"); /* or the guard could find it still empty */
	assert_int_equal(rename(scratch_path(*state, "draft"), scratch_path(*state, ".envrc")), 0);
	terminal_expect(terminal, "was put back: .envrc");
	terminal_expect_last(terminal, "`.\n> half typed");
	assert_false(file_exists(*state, ".envrc"));
	terminal_type(terminal, "\007");
	terminal_expect_last(terminal, "  A .envrc\n\n> half typed");
	assert_string_equal(file_text(*state, ".envrc"), "mine");
	terminal_type(terminal, CTRL_C);
	terminal_expect_last(terminal, "\n>");
	converse(terminal, "/keep\r", "nothing that could be kept");
	converse(terminal, CTRL_D, "Do that again to go on.");
	leave(terminal);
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

static void what_is_typed_during_a_turn_shows_and_reaches_the_next_step(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	mock_reply(mock, "%s", RUNS("echo $((6 * 7))x; " WAITS));
	mock_reply(mock, "{'text': 'Done.'}");
	terminal_type(terminal, "hello\r");
	terminal_expect(terminal, "42x");
	terminal_type(terminal, "use spaces\027tabé\177s" UP);
	terminal_expect(terminal, "› use tabs▏");
	terminal_type(terminal, PASTED("\rplease") "\r/tasks\runfinished");
	terminal_expect(
		terminal,
		"At the next step: use tabs\\nplease\nAfter this turn: /tasks\n› unfinished");
	put_file(*state, "go", "");
	terminal_expect_last(terminal, "There are no tasks.\n\n> unfinished");
	assert_contains(terminal_screen(terminal), "> use tabs\n  please\nDone.");
	assert_contains(mock_request(mock, 1), "\"use tabs\\nplease\"");
	assert_int_equal(mock_request_count(mock), 2);
}

static void esc_stops_the_turn_and_gives_back_what_was_not_sent(void **state)
{
	script_model(*state, RUNS("echo $((6 * 7))x; " WAITS), SAYS("Never."));

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "hello\r");
	terminal_expect(terminal, "42x");
	terminal_type(terminal, "second thoughts\r");
	terminal_expect(terminal, "At the next step");
	terminal_type(terminal, "\033\033");
	terminal_expect_last(terminal, "Stopped.\n\n> second thoughts");
	terminal_type(terminal, "\025");
	leave(terminal);
}

static void a_question_rings_and_a_refusal_can_carry_a_reason(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	mock_reply(mock, "{'thinking': 'Long ago.\\n\\nI will reset.', %s", &ASKED[1]);
	mock_reply(mock, "{'text': 'Done.'}");
	terminal_type(terminal, "hello\r");
	terminal_expect_last(terminal, "[N]o:");
	assert_contains(terminal_screen(terminal), "> hello\nI will reset.\n");
	assert_contains(terminal->raw->str, "\a");
	converse(terminal, "No, stash it instead\r", "% full");
	assert_contains(mock_request(mock, 1), "\"text\":\"stash it instead\"");
	assert_false(file_exists(*state, "ran"));
}

static void rewind_takes_back_the_files_the_conversation_or_both(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	for (const char *const *name = WORDS("one", "two", "three", "four"); *name; name++) {
		mock_reply(mock, RUNS("touch %s"), *name);
		mock_reply(mock, "{'text': 'Made %s.'}", *name);
		terminal_type(terminal, format("make %s\r", *name));
		terminal_expect(terminal, format("Made %s.\ntokens", *name));
		terminal_expect_last(terminal, "\n>");
	}
	converse(terminal, "!touch mine\r", "A mine]");
	converse(terminal, "/rewind 9\r", "is not a number from 1 to 4");
	agree_to_undo(terminal, "/rewind 4 files\r", "  D four\n  D mine");
	terminal_type(terminal, "/rewind\r");
	terminal_expect_last(
		terminal,
		"3  1 change since   make three\n4  0 changes since  make four\nGo back to before which?");
	terminal_type(terminal, "3\r");
	terminal_expect_last(terminal, "[c]onversation?");
	terminal_type(terminal, "b\r");
	terminal_expect_last(terminal, "a path to leave out:");
	terminal_type(terminal, "y\r");
	terminal_expect_last(terminal, "\n> make three");
	terminal_type(terminal, "\025/rewind 2 conversation\r");
	terminal_expect_last(terminal, "\n> make two");
	mock_reply(mock, "{'text': 'Done.'}");
	converse(terminal, " more\r", "% full");
	assert_string_equal(host_shell(*state, "ls"), "one\ntwo\n");
	assert_true(g_pattern_match_simple("*Made one.*kept the changes*make two more*",
	                                   mock_request(mock, -1)));
	assert_false(g_regex_match_simple("Made two|make three|make four|mine",
	                                  strstr(mock_request(mock, -1), "\"messages\""), 0, 0));
}

static void commands_take_arguments(void **state)
{
	script_model(*state, RUNS("echo one >a"), SAYS("One."));

	g_autoptr(Terminal) terminal = start_chat(*state, 200);

	converse(terminal, "/tmp is full\r", "One.");
	put_file(*state, "a", "mine");
	agree_to_undo(terminal, "/undo\r", "--force goes on");
	agree_to_undo(terminal, "/undo --force\r", "  D a");
	converse(terminal, "/quit now\r", "/quit takes nothing after it");
	converse(terminal, "/compcat focus\r", "there is no /compcat; /help lists the commands");
}

static void plan_mode_asks_a_person_even_with_yes(void **state)
{
	script_model(*state, RUNS("touch early"), SAYS("The plan."), SAYS("A better one."),
	             RUNS("touch late"), SAYS("Done."));

	g_autoptr(Terminal) terminal = terminal_start(*state, 80, AGENTCTL("--yes"));

	terminal_expect_last(terminal, "\n>");
	terminal_type(terminal, "/plan\r");
	terminal_expect_last(terminal, "\nplan>");
	terminal_type(terminal, "think\r");
	terminal_expect_last(terminal, "Carry out this plan? [y]es, [N]o:");
	terminal_type(terminal, "no, try again\r");
	terminal_expect(terminal, "A better one.");
	terminal_expect_last(terminal, "[N]o:");
	converse(terminal, "y\r", "Done.");
	assert_string_equal(host_shell(*state, "ls"), "late\n");
}

static void tab_completes_and_files_and_commands_reach_the_model_through_the_jail(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);

	put_file(*state, "docs/my notes.txt", "The secret word is plum.");
	put_file(*state, "docs/other", "");
	put_file(*state, "../outside", "hunter2");
	host_shell(*state, "base64 -d >dot.gif <<<R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=");

	g_autoptr(Terminal) terminal = start_chat(*state, 80);

	terminal_type(terminal, "/re\t");
	terminal_expect_last(terminal, "\n/resume  Go on with a stored conversation\n> /re");
	terminal_type(terminal, "w\t1");
	terminal_expect_last(terminal, "> /rewind 1");
	terminal_type(terminal, "\025größe @NOTE\t.");
	terminal_expect_last(terminal, "> größe @docs/my\\ notes.txt .");
	terminal_type(terminal, "\025@t\t");
	terminal_expect(terminal, "@dot.gif\n");
	terminal_expect_last(terminal, "\n> @t");
	converse(terminal, "\025!seq -f n%g 5\r", "  n1\n  n2\n  n3\n  n4\n  n5");
	terminal_type(terminal, "see @../outside\r");
	terminal_expect_last(terminal, "so nothing was sent\n\n> see @../outside");
	mock_reply(mock, "{'text': 'Seen.'}");
	converse(terminal, "\025ask @bob about @doc\tm\tand @dot.gif.\r", "% full");
	assert_int_equal(mock_request_count(mock), 1);
	assert_true(g_pattern_match_simple(
		"*seq -f n%g 5*n5*ask @bob about @docs/my*is plum*R0lGOD*", mock_request(mock, 0)));
	assert_lacks(mock_request(mock, 0), "hunter2");
}

static void status_model_and_resume_work_and_the_model_stays_chosen(void **state)
{
	g_autoptr(MockModel) mock = mock_model_start(*state);
	g_autoptr(Terminal) terminal = start_chat(*state, 120);

	mock_list_models(
		mock,
		quoted_json("[{'id': 'small'}, {'id': 'large', 'max_input_tokens': 500000}]"));
	mock_reply(mock, "{'text': 'Remembered.', 'input': 700}");
	mock_reply(mock, "{'text': 'Two.'}");
	converse(terminal, "the first\r", "% full");
	terminal_type(terminal, "/model\r");
	terminal_expect_last(terminal, " 2  large\nUse which?");
	converse(terminal, "2\r", "The model is now large.");
	terminal_type(terminal, "/status\r");
	terminal_expect(terminal,
	                "710 of 500000 tokens\ntokens        700 in (0 cached), 10 out\njail");
	terminal_expect_last(terminal, "\n>");
	converse(terminal, "/clear\r", "This is a new conversation.");
	terminal_type(terminal, "/resume\r");
	terminal_expect_last(terminal, "the first\nResume which?");
	converse(terminal, "1\r", "> the first\nRemembered.");
	converse(terminal, "more\r", "% full");
	assert_true(
		g_pattern_match_simple("*\"model\":\"large\"*Remembered.*", mock_request(mock, 1)));
}

static void leaving_with_a_job_running_takes_two_tries(void **state)
{
	script_model(*state, CALLS("bash", "'command':'sleep 600','background':true"),
	             CALLS("bash", "'command':'sleep 601','background':true"), SAYS("Started."));

	g_autoptr(Terminal) terminal = start_chat(*state, 100);

	converse(terminal, "/jobs\r", "No job is running.");
	converse(terminal, "go\r", "Started.");
	converse(terminal, "/jobs\r", "1  sleep 600\n2  sleep 601");
	terminal_type(terminal, "/jobs stop 1\r");
	terminal_expect(terminal, "✓ job_stop");
	terminal_expect_last(terminal, "\n>");
	converse(terminal, CTRL_D, "Do that again to go on.");
	assert_contains(terminal_screen(terminal), "D\n2  sleep 601\nLeaving");
	leave(terminal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_answer_is_rendered_and_an_edit_is_a_coloured_diff),
		scratch_test(no_color_means_no_colour),
		scratch_test(a_dumb_terminal_gets_no_escape_sequence),
		scratch_test(output_shows_while_a_command_runs_and_a_narrow_window_stays_tidy),
		scratch_test(ctrl_c_stops_the_turn_and_keeps_the_conversation),
		scratch_test(ctrl_c_loses_no_output_that_the_terminal_has_yet_to_show),
		scratch_test(ctrl_c_at_the_prompt_drops_the_line),
		scratch_test(esc_at_the_prompt_does_not_take_the_next_key),
		scratch_test(a_signal_at_the_prompt_ends_the_chat_and_restores_the_terminal),
		scratch_test(words_and_calls_are_parted_by_a_blank_row),
		scratch_test(pasted_lines_and_alt_enter_make_one_message),
		scratch_test(a_retry_a_summary_and_the_tokens_used_are_shown),
		scratch_test(diff_shows_the_last_turn_as_text_and_undo_takes_it_back),
		scratch_test(undo_shows_what_it_will_change_and_a_file_can_be_left_out),
		scratch_test(a_guards_repair_is_told_at_once_and_one_key_keeps_the_change),
		scratch_test(history_outlasts_the_chat),
		scratch_test(nothing_from_a_model_or_a_command_drives_the_terminal),
		scratch_test(an_approval_shows_the_whole_command_as_text),
		scratch_test(yes_approves_once_and_always_lasts_for_the_conversation),
		scratch_test(what_was_typed_ahead_approves_nothing),
		scratch_test(slash_commands_work_and_a_path_is_not_one),
		scratch_test(continuing_shows_the_conversation_so_far),
		scratch_test(a_signal_at_the_prompt_spares_the_script_that_runs_the_chat),
		scratch_test(what_is_typed_during_a_turn_shows_and_reaches_the_next_step),
		scratch_test(esc_stops_the_turn_and_gives_back_what_was_not_sent),
		scratch_test(a_question_rings_and_a_refusal_can_carry_a_reason),
		scratch_test(rewind_takes_back_the_files_the_conversation_or_both),
		scratch_test(commands_take_arguments),
		scratch_test(plan_mode_asks_a_person_even_with_yes),
		scratch_test(tab_completes_and_files_and_commands_reach_the_model_through_the_jail),
		scratch_test(status_model_and_resume_work_and_the_model_stays_chosen),
		scratch_test(leaving_with_a_job_running_takes_two_tries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
