/* agentctl exec and agentctl shell: any program in the jail, as if it ran outside. */
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/exec.h"
#include "common/files.h"
#include "tests/support/agentctl.h"
#include "tests/support/island.h"
#include "tests/support/mcp_client.h"
#include "tests/support/terminal.h"

#define EXEC PROGRAM("agentctl") " exec -- "
#define exec(scratch, ...) agentctl(scratch, "exec", "--", __VA_ARGS__)
#define CTRL_Z "\032"

static Terminal *on_terminal(Scratch *scratch, const char *script)
{
	need_namespaces();
	return terminal_start(scratch, 100, AGENTCTL("exec", "--", "bash", "-c", script));
}

/* A shell on the host, with job control. */
static Terminal *users_shell(Scratch *scratch)
{
	need_namespaces();
	scratch_setenv(scratch, "PS1", "host>");

	Terminal *terminal = terminal_start(scratch, 200, WORDS("bash", "--norc", "--noediting"));

	terminal_expect_last(terminal, "host>");
	return terminal;
}

static bool takes_lines(const Terminal *terminal)
{
	struct termios mode;

	assert_int_equal(tcgetattr(terminal->master, &mode), 0);
	return (mode.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO);
}

static void every_byte_passes_through_pipes_and_files(void **state)
{
	host_shell(*state, "head -c 12000000 /dev/urandom > ../in;"
	                   "cat ../in | " EXEC "tee /dev/stderr 2> ../err | cat > ../out;"
	                   "cmp ../in ../out && cmp ../in ../err &&" EXEC
	                   "cat < ../in >> ../out && cat ../in ../in | cmp - ../out");
}

static void stdout_and_stderr_keep_their_order_in_one_pipe(void **state)
{
	assert_string_equal(
		host_shell(*state, EXEC "sh -c 'for i in 1 2 3; do echo o; echo e >&2; done' 2>&1"),
		"o\ne\no\ne\no\ne\n");
}

static void input_that_the_program_does_not_read_is_left(void **state)
{
	put_file(*state, "lines", "one\ntwo\nthree\n");
	assert_string_equal(host_shell(*state,
	                               "both() { " EXEC "bash -c 'read a; echo got $a'; cat; };"
	                               "both < lines; cat lines | both"),
	                    "got one\ntwo\nthree\ngot one\ntwo\nthree\n");
}

static void a_reader_that_leaves_ends_the_program_as_outside(void **state)
{
	assert_string_equal(host_shell(*state, EXEC "yes | head -1; echo ${PIPESTATUS[0]}"),
	                    "y\n141\n");
	assert_contains(host_shell(*state, EXEC "echo x 2>&1 > /dev/full || echo $?"),
	                "No space left on device\n125\n");
}

static void the_words_are_the_programs_whatever_they_hold(void **state)
{
	struct run run = agentctl(*state, "exec", "printf", "[%s]", "--version", "--", "a b'c", "",
	                          "\xff'$x", "--yes");

	assert_string_equal(assert_exits(run, 0).out, "[--version][--][a b'c][][\xff'$x][--yes]");
	assert_string_equal(run.err, "");
	assert_contains(agentctl(*state, "audit").out,
	                "printf '[%s]' --version -- 'a b'\\''c' '' $'\\377\\'$x' --yes");
}

static void the_status_is_the_programs(void **state)
{
	put_file(*state, "plain", "exit 7");
	assert_contains(assert_exits(exec(*state, "./plain"), 126).err, "Permission denied");
	host_shell(*state, "chmod +x plain");
	assert_string_equal(assert_exits(exec(*state, "./plain"), 7).err, "");
	assert_exits(exec(*state, "sh", "-c", "kill -SEGV $$"), 128 + SIGSEGV);
	assert_contains(assert_exits(exec(*state, "no-such-program"), 127).err,
	                "cannot run no-such-program");
	assert_contains(assert_exits(agentctl(*state, "exec"), 2).err, "needs a program");
	assert_contains(assert_exits(agentctl(*state, "--remote", "cat", "exec", "true"), 125).err,
	                "run agentctl on its machine");
}

static void it_has_the_users_folder_umask_and_pager_but_no_secret(void **state)
{
	put_file(*state, "sub/file", "");
	assert_string_equal(
		host_shell(
			*state,
			"cd sub; umask 027; PAGER=more MY_TOKEN=x " PROGRAM(
				"agentctl") " --workspace .. exec -- sh -c "
					    "'ls; umask; echo $PAGER.$EDITOR.$NO_COLOR.$MY_TOKEN' <&-"),
		"file\n0027\nmore...\n");
}

static void signals_reach_the_program(void **state)
{
	auto_fd int socket = -1;
	pid_t pid = start_program(
		*state,
		AGENTCTL(
			"exec", "bash", "-c",
			"trap 'touch got' USR1; trap 'exit 9' TERM; touch up; while :; do sleep 0.02; done"),
		&socket);

	assert_eventually(file_exists(*state, "up"));
	kill(pid, SIGUSR1);
	assert_eventually(file_exists(*state, "got"));
	assert_int_equal(stop_program(pid, SIGTERM), 9);
}

static void nothing_outlives_it(void **state)
{
	auto_fd int socket = -1;
	const char *mark = format("900.%d", getpid());
	struct run run = exec(*state, "sh", "-c", format("setsid sleep %s &", mark));

	assert_contains(assert_exits(run, 0).err, "left running has been ended");
	assert_int_equal(count_processes(mark), 0);

	pid_t pid = start_program(
		*state, AGENTCTL("exec", "sh", "-c", format("touch up; exec sleep %s", mark)),
		&socket);

	assert_eventually(file_exists(*state, "up"));
	stop_program(pid, SIGKILL);
	assert_eventually(count_processes(mark) == 0);
}

static void it_is_jailed_audited_and_undone(void **state)
{
	put_file(*state, "kept", "text");
	assert_exits(exec(*state, "sh", "-c", "rm kept; echo x > ../outside; exit 3"), 3);
	assert_false(file_exists(*state, "../outside"));

	json_auto_t *records = audit_records(*state);
	json_t *end = json_array_get(records, 1);

	assert_string_equal(json_get_text(end, "tool"), "exec");
	assert_int_equal(json_get_integer(end, "exit_status"), 3);
	assert_contains(agentctl(*state, "diff").out, "-text");
	assert_exits(agentctl(*state, "undo"), 0);
	assert_string_equal(file_text(*state, "kept"), "text");
}

static void a_long_run_is_cut_into_steps_and_guarded_meanwhile(void **state)
{
	auto_fd int socket = -1;
	pid_t pid = start_program(
		*state,
		AGENTCTL(
			"exec", "sh", "-c",
			"echo 1 > file; echo x > .envrc; touch gone; read a; echo 2 > file; rm gone; touch late"),
		&socket);

	assert_eventually(strstr(agentctl(*state, "audit").out, "(step)"));
	assert_false(file_exists(*state, ".envrc"));
	assert_true(write_all(socket, "\n", 1));
	assert_int_equal(stop_program(pid, 0), 0);

	json_auto_t *records = audit_records(*state);

	assert_string_equal(
		json_get_text(json_array_get(records, json_array_size(records) - 1), "changes"),
		"changed 2 files: A file, A late");
	assert_exits(agentctl(*state, "undo"), 0);
	assert_string_equal(file_text(*state, "file"), "1\n");
	assert_exits(agentctl(*state, "redo"), 0);
	assert_exits(agentctl(*state, "undo", "--turn"), 0);
	assert_string_equal(host_shell(*state, "ls -A"), "");
}

static void the_policy_judges_its_command_line(void **state)
{
	assert_contains(assert_exits(exec(*state, "sudo", "true"), 126).err,
	                "Dangerous command blocked");
	assert_contains(
		host_shell(*state, "echo input | " PROGRAM(
					   "agentctl") " --yes exec sh -c 'git reset --hard; cat'"),
		"input\n");
	put_file(*state, "../policy.conf", "[tool bash]\nverdict=deny\nreason=No shells here.\n");
	assert_contains(assert_exits(agentctl(*state, "-o",
	                                      format("policy.file=%s",
	                                             scratch_path(*state, "../policy.conf")),
	                                      "exec", "touch", "ran"),
	                             126)
	                        .err,
	                "No shells here.");
	assert_false(file_exists(*state, "ran"));
}

static void it_is_no_tool_and_bad_requests_are_refused(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	static const char *const requests[][2] = {
		{ "{\"argv\":[],\"streams\":[]}", "names a program" },
		{ "{\"argv\":[{\"base64\":\"YQBi\"}],\"streams\":[]}", "without NUL" },
		{ "{\"argv\":[\"true\"],\"streams\":[\"terminal\"]}", "streams[0]" },
		{ "{\"argv\":[\"true\"],\"streams\":[],\"environment\":{\"a=b\":\"\"}}", "a=b" },
	};

	assert_fails(call_tool(client, "exec", "{s:s}", "command", "true"), "Unknown tool");
	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(rpc_call(client->rpc, METHOD_EXEC, json_loads(requests[i][0], 0, NULL),
		                     &error));
		assert_contains(error->message, requests[i][1]);
	}
}

static void it_runs_in_a_toolworker_that_is_already_serving(void **state)
{
	const char *socket = scratch_path(*state, "../tools.sock");

	start_program(*state, WORDS(PROGRAM("toolworker"), "--workspace", ".", "--listen", socket),
	              NULL);
	assert_eventually(agentctl(*state, "--socket", socket, "tools").status == 0);
	assert_string_equal(host_shell(*state, format("echo hi | %s --socket %s exec tr a-z A-Z",
	                                              PROGRAM("agentctl"), socket)),
	                    "HI\n");
}

static void it_gets_a_terminal_of_the_jails_own_that_follows_the_size(void **state)
{
	g_autoptr(Terminal) terminal = on_terminal(
		*state, "trap 'stty size; exit 4' WINCH; echo $TERM $(ls /dev/pts) $(stty size);"
			"while :; do sleep 0.02; done");

	terminal_expect(terminal, "xterm 0 ptmx 24 100");
	ioctl(terminal->master, TIOCSWINSZ, &(struct winsize){ 30, 70 });
	terminal_expect(terminal, "30 70");
	assert_int_equal(terminal_finish(terminal), 4);
}

static void lines_are_echoed_once_and_passwords_never(void **state)
{
	g_autoptr(Terminal) terminal = on_terminal(
		*state, "read -p name: a; read -sp word: b; echo; echo ${#a} ${#b}; cat; echo end");

	terminal_expect_last(terminal, "name:");
	terminal_type(terminal, "abc\n");
	terminal_expect_last(terminal, "word:");
	assert_eventually(!takes_lines(terminal));
	terminal_type(terminal, "hidden\n");
	terminal_expect(terminal, "3 6");
	terminal_type(terminal, CTRL_D);
	assert_int_equal(terminal_finish(terminal), 0);
	assert_string_equal(terminal_screen(terminal), "name:abc\nword:\n3 6\nend");
}

static void the_terminal_is_restored_however_the_program_ends(void **state)
{
	g_autoptr(Terminal) terminal = on_terminal(
		*state,
		"stty raw -echo; printf '\\e[?1049h\\e[?25l\\e[?1002;2004hdrawn'; read -n1; kill -9 $$");

	terminal_expect(terminal, "drawn");
	assert_false(takes_lines(terminal));
	terminal_type(terminal, "x");
	assert_int_equal(terminal_finish(terminal), 128 + SIGKILL);
	assert_true(takes_lines(terminal));
	assert_contains(terminal->raw->str, "\033[?25h\033[?1002l\033[?2004l\033[?1049l");
}

static void ctrl_z_and_ctrl_c_work_on_it_as_on_any_job(void **state)
{
	g_autoptr(Terminal) terminal = users_shell(*state);

	terminal_type(terminal, EXEC "sed -u s/in/out/\nin1\n");
	terminal_expect(terminal, "out1");
	terminal_type(terminal, CTRL_Z);
	terminal_expect(terminal, "Stopped");
	terminal_type(terminal, "fg\nin2\n");
	terminal_expect(terminal, "out2");
	terminal_type(terminal, CTRL_C);
	terminal_expect_last(terminal, "host>");
	terminal_type(terminal, "echo status $?\n");
	terminal_expect(terminal, "status 130");
}

static void in_the_background_it_leaves_the_keys_to_the_shell(void **state)
{
	g_autoptr(Terminal) terminal = users_shell(*state);

	terminal_type(terminal,
	              EXEC "sh -c 'echo $((1+1))up; until test -e go; do sleep 0.02; done' &\n");
	terminal_expect(terminal, "2up");
	terminal_type(terminal, "touch go; wait $!; echo status $?\n");
	terminal_expect(terminal, "status 0");
}

static void the_shell_has_job_control_and_says_what_changed(void **state)
{
	need_namespaces();

	g_autoptr(Terminal) terminal = terminal_start(*state, 100, AGENTCTL("shell"));

	terminal_expect(terminal, "(jail) ");
	terminal_type(terminal, "sh -c 'echo $((2+2))up; exec sleep 100'\n");
	terminal_expect(terminal, "4up");
	terminal_type(terminal, CTRL_Z);
	terminal_expect(terminal, "Stopped");
	terminal_type(terminal, "kill -9 %1; wait; touch made; exit 5\n");
	assert_int_equal(terminal_finish(terminal), 5);
	assert_contains(terminal_screen(terminal), "changed 1 file: A made");
}

/* It prints its own answer, and has the terminal report things, while the person is asked. */
static void a_question_gets_its_own_screen_and_only_the_person_answers(void **state)
{
	g_autoptr(Terminal) terminal = on_terminal(
		*state,
		"stty raw -echo; printf '\\e[?1000hdrawn\\r\\n'; read -n1;"
		"(until test -e asked; do sleep 0.02; done; printf 'y\\r\\n'; touch tried) &"
		"exec 3<>/dev/tcp/one.test/443; wait; printf 'after\\r\\n'; read -n1 key; exit $key");

	terminal_expect(terminal, "drawn");
	terminal_type(terminal, "x");
	terminal_expect_last(terminal, "[N]o:");
	assert_contains(terminal->raw->str, "\033[?1000l");
	assert_contains(terminal->raw->str, "\033[?1049h");
	assert_true(takes_lines(terminal));
	put_file(*state, "asked", "");
	assert_eventually(file_exists(*state, "tried"));
	terminal_type(terminal, "n\n");
	terminal_expect(terminal, "after");
	assert_contains(terminal->raw->str, "\033[?1049l\033[?1000hy\r\n");
	terminal_type(terminal, "7");
	assert_int_equal(terminal_finish(terminal), 7);
	assert_contains(terminal_screen(terminal), "agentctl: refused one.test:443");
}

static void it_names_the_hosts_that_were_reached(void **state)
{
	need_namespaces();
	need_island();

	int port = island_greeter();
	g_autoptr(Terminal) terminal =
		terminal_start(*state, 100,
	                       AGENTCTL("--allow-host", format("one.test:%d", port), "exec", "bash",
	                                "-c", format("head -1 < /dev/tcp/one.test/%d", port)));

	assert_int_equal(terminal_finish(terminal), 0);
	assert_string_equal(terminal_screen(terminal),
	                    format("greetings\nagentctl: reached one.test:%d", port));
}

static void input_that_cannot_be_read_is_not_taken_for_its_end(void **state)
{
	assert_contains(host_shell(*state, EXEC "cat 2>&1 <. || echo $?"),
	                "cannot read the program's input: Is a directory\n125\n");
	assert_string_equal(host_shell(*state, EXEC "echo closed <&-"), "closed\n");
}

static void a_program_cannot_make_a_question_invisible(void **state)
{
	g_autoptr(Terminal) terminal = on_terminal(
		*state, "printf '\\e]10;#000\\a\\016\\e[0;8m'; exec 3<>/dev/tcp/one.test/443");

	terminal_expect_last(terminal, "[N]o:");

	const char *after = strstr(terminal->raw->str, "\033[0;8m");

	assert_contains(after, "\017\033(B\033[m\033[J");
	assert_contains(after, "\033]110\033\\");
	terminal_type(terminal, "n\n");
	assert_int_equal(terminal_finish(terminal), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_byte_passes_through_pipes_and_files),
		scratch_test(stdout_and_stderr_keep_their_order_in_one_pipe),
		scratch_test(input_that_the_program_does_not_read_is_left),
		scratch_test(a_reader_that_leaves_ends_the_program_as_outside),
		scratch_test(the_words_are_the_programs_whatever_they_hold),
		scratch_test(the_status_is_the_programs),
		scratch_test(it_has_the_users_folder_umask_and_pager_but_no_secret),
		scratch_test(signals_reach_the_program),
		scratch_test(nothing_outlives_it),
		scratch_test(it_is_jailed_audited_and_undone),
		scratch_test(a_long_run_is_cut_into_steps_and_guarded_meanwhile),
		scratch_test(the_policy_judges_its_command_line),
		scratch_test(it_is_no_tool_and_bad_requests_are_refused),
		scratch_test(it_runs_in_a_toolworker_that_is_already_serving),
		scratch_test(it_gets_a_terminal_of_the_jails_own_that_follows_the_size),
		scratch_test(lines_are_echoed_once_and_passwords_never),
		scratch_test(the_terminal_is_restored_however_the_program_ends),
		scratch_test(ctrl_z_and_ctrl_c_work_on_it_as_on_any_job),
		scratch_test(in_the_background_it_leaves_the_keys_to_the_shell),
		scratch_test(the_shell_has_job_control_and_says_what_changed),
		scratch_test(a_question_gets_its_own_screen_and_only_the_person_answers),
		scratch_test(it_names_the_hosts_that_were_reached),
		scratch_test(input_that_cannot_be_read_is_not_taken_for_its_end),
		scratch_test(a_program_cannot_make_a_question_invisible),
	};

	island_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
