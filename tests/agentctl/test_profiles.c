/* Profiles: what agentctl exec gives a program by its name. */
#include "tests/support/agentctl.h"

static const char *put_profile(Scratch *scratch, const char *name, const char *text)
{
	const char *path = format("%s/.config/agentd/profiles/%s.conf", scratch->home, name);

	put_file(scratch, path, text);
	return path;
}

/* A program of this name, on PATH, that runs `script`. */
static void put_program(Scratch *scratch, const char *name, const char *script)
{
	put_file(scratch, format("bin/%s", name), format("#!/bin/sh\n%s\n", script));
	host_shell(scratch, "chmod +x bin/*");
	scratch_setenv(scratch, "PATH", format("%s/bin:/usr/bin:/bin", scratch->workspace));
}

static const char *output(struct run run)
{
	return assert_exits(run, 0).out;
}

static void each_built_in_one_keeps_its_key_out_of_the_jail(void **state)
{
	static const char *const rows[][3] = {
		{ "claude", "ANTHROPIC_API_KEY", "{\"sandbox\":{\"enabled\":false}}" },
		{ "codex", "OPENAI_API_KEY", "-c sandbox_mode=danger-full-access" },
		{ "gemini", "GEMINI_API_KEY", "GEMINI_SANDBOX=false" },
		{ "opencode", "OPENROUTER_API_KEY", "OPENCODE_DISABLE_AUTOUPDATE=1" },
	};

	need_namespaces();
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		put_program(*state, rows[i][0], "echo \"$*\"; env");
		scratch_setenv(*state, rows[i][1], "the-real-key");

		const char *seen = output(agentctl(*state, "exec", rows[i][0], "last"));

		assert_contains(seen, format("%s=agentd.", rows[i][1]));
		assert_contains(seen, rows[i][2]);
		assert_contains(seen, "last\n");
		assert_lacks(seen, "the-real-key");
	}
	assert_lacks(output(agentctl(*state, "exec", "--profile", "none", "claude")), "API_KEY");
}

static void a_users_file_overrides_key_by_key(void **state)
{
	need_namespaces();
	put_program(*state, "claude", "echo $* $ANTHROPIC_API_KEY $A $B $C");
	put_profile(*state, "claude",
	            "\xef\xbb\xbf[profile]\r\narguments=-a; b c\r\n[jail]\r\nenv=A=1;B=1\r\n");
	scratch_setenv(*state, "ANTHROPIC_API_KEY", "key");
	assert_string_equal(
		output(agentctl(*state, "-o", "jail.env=B=2;C=2", "exec", "claude", "d")),
		"-a b c d agentd.anthropic.placeholder 1 2 2\n");
	add_configuration(*state,
	                  "[credential own]\nhosts=example.com\nvariable=ANTHROPIC_API_KEY");
	assert_contains(output(agentctl(*state, "exec", "claude")), "agentd.own.placeholder");
	assert_string_equal(output(agentctl(*state, "exec", "--profile", "claude", "echo", "x")),
	                    "x\n");
}

static void its_home_is_its_own_and_lasts_across_workspaces(void **state)
{
	need_namespaces();
	put_profile(*state, "mine", "");
	host_shell(*state, "git init -q; echo KEY=1 > .env; mkdir ../other");

#define IN_MINE(script) "exec", "--profile", "mine", "sh", "-c", script
	auto_fd int socket = -1;
	pid_t first = start_program(
		*state, AGENTCTL(IN_MINE("echo token > ~/.login; touch up; read a; git add -A")),
		&socket);

	assert_eventually(file_exists(*state, "up"));
	assert_string_equal(
		output(agentctl(*state, "--workspace", "../other", IN_MINE("cat ~/.login"))),
		"token\n");
	assert_int_equal(write(socket, "\n", 1), 1);
	assert_int_equal(stop_program(first, 0), 0);
	assert_string_equal(host_shell(*state, "git ls-files"), "up\n");

	assert_exits(agentctl(*state, "exec", "sh", "-c", "test -e ~/.login"), 1);
	assert_exits(agentctl(*state, "-o", "jail.home_name=", IN_MINE("test -e ~/.login")), 1);
	assert_contains(output(agentctl(*state, "reset-home", "--profile", "mine")), "for mine");
	assert_exits(agentctl(*state, IN_MINE("test -e ~/.login")), 1);
}

static void a_bad_one_is_refused_with_its_name(void **state)
{
	static const char *const rows[][2] = {
		{ "[network]\nalow=a", "nearest known key is network.allow" },
		{ "[profile]\nargs=a", "has program and arguments" },
		{ "[jail]\nread=here", "must be an absolute path" },
		{ "[network]\nupstream=http://a:b@example.com", "may hold a password" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		const char *path = put_profile(*state, "true", rows[i][0]);
		const char *said = assert_exits(agentctl(*state, "exec", "true"), 2).err;

		assert_contains(said, path);
		assert_contains(said, rows[i][1]);
	}
	put_file(*state, "own.conf", "");
	host_shell(*state, "ln -s $PWD/own.conf ~/.config/agentd/profiles/linked.conf");
	assert_contains(assert_exits(agentctl(*state, "shell", "--profile", "linked"), 2).err,
	                "tools can write to");
	for (const char *const *name = WORDS("absent", "../profiles/true", ""); *name; name++)
		assert_contains(assert_exits(agentctl(*state, "shell", "--profile", *name), 2).err,
		                "there is no profile");
	assert_contains(assert_exits(agentctl(*state, "-o", "jail.home_name=../x", "tools"), 2).err,
	                "jail.home_name may hold only");
}

static void a_running_daemon_gets_only_arguments_and_variables(void **state)
{
	const char *socket = scratch_path(*state, "../tools.sock");

	put_profile(*state, "sh", "[profile]\narguments=-c\n[jail]\nenv=A=1\n");
	start_program(*state, WORDS(PROGRAM("toolworker"), "--workspace", ".", "--listen", socket),
	              NULL);
	assert_eventually(agentctl(*state, "--socket", socket, "tools").status == 0);
	assert_contains(
		assert_exits(agentctl(*state, "--socket", socket, "exec", "sh", "echo $A > a"), 0)
			.err,
		"keeps its own hosts");
	assert_string_equal(file_text(*state, "a"), "1\n");
	put_profile(*state, "sh", "[jail]\nread_only=true\n");
	assert_contains(assert_exits(agentctl(*state, "--socket", socket, "exec", "sh"), 2).err,
	                "jail.read_only cannot apply");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_built_in_one_keeps_its_key_out_of_the_jail),
		scratch_test(a_users_file_overrides_key_by_key),
		scratch_test(its_home_is_its_own_and_lasts_across_workspaces),
		scratch_test(a_bad_one_is_refused_with_its_name),
		scratch_test(a_running_daemon_gets_only_arguments_and_variables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
