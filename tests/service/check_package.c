/* What the package installs, and what removing it leaves. The container has no source tree. */
#include "tests/service/machine.h"

static void the_demo_works_for_any_user(void **state)
{
	assert_contains(as("bob", "agentctl demo 2>&1"), "All 4 tests pass.");
}

static void the_man_pages_name_every_command_and_option(void **state)
{
	for (const char *const *program = WORDS("agentctl", "agentd", "toolworker"); *program;
	     program++) {
		const char *page = as("bob", format("MANWIDTH=999 man %s", *program));
		g_auto(GStrv) words = g_strsplit(
			as("bob",
		           format("%s --help | grep -oP '^  (-., )?\\K[-a-z]{2,}'", *program)),
			"\n", -1);

		assert_true(g_strv_length(words) > 5);
		for (char **word = words; **word; word++)
			assert_contains(page, format(" %s", *word));
	}
	assert_contains(as("bob", "man agentd.conf"), "audit.rotate_size = 64M");
	assert_string_equal(
		as("bob",
	           "for page in $(dpkg -L agentd | grep 'man[158]/'); do man --warnings -l $page 2>&1 >/dev/null; done"),
		"");
}

static const char *completions(const char *line)
{
	return as("bob",
	          format("set +e; source /usr/share/bash-completion/bash_completion\n"
	                 "COMP_LINE='%s' COMP_POINT=%zu; read -ra COMP_WORDS <<<\"$COMP_LINE\"\n"
	                 "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); __load_completion $COMP_WORDS\n"
	                 "_agentd $COMP_WORDS; echo -n ${COMPREPLY[*]}",
	                 line, strlen(line)));
}

static void bash_completes_commands_options_and_values(void **state)
{
	assert_string_equal(completions("agentctl --system au"), "audit");
	assert_string_equal(completions("agentctl audit --veri"), "--verify");
	assert_string_equal(completions("agentctl ask --veri"), "");
	assert_string_equal(completions("agentctl audit --outcome de"), "denied");
	assert_string_equal(completions("agentctl call ba"), "bash");
	assert_string_equal(completions("toolworker --wo"), "--workspace");
}

static void an_upgrade_restarts_the_daemons_and_keeps_the_settings(void **state)
{
	as("root", "printf '[jail]\\nenv=WORD=kept\\n' >>" WORKSPACE_CONF);
	as("alice", jailed("true"));

	const char *old = property("toolworker@default", "MainPID");

	as("root", "dpkg --install /opt/agentd_*.deb");
	assert_eventually(!text_equal(property("toolworker@default", "MainPID"), old));
	assert_contains(as("alice", jailed("echo $WORD")), "kept");
}

static void removal_keeps_the_logs_and_the_workspaces(void **state)
{
	as("alice", jailed("echo work >file"));
	for (const char *const *how = WORDS("remove", "purge"); *how; how++) {
		as("root", format("dpkg --%s agentd; test ! -e /usr/bin/agentd", *how));
		assert_string_equal(try_as("root", "pgrep -a -u agentd,agentd-default").out, "");
		assert_int_equal(access("/etc/agentd/api-key", F_OK) == 0,
		                 text_equal(*how, "remove"));
		as("root", "dpkg --install /opt/agentd_*.deb");
		assert_contains(as("alice", jailed("cat file")), "work");
		assert_contains(as("alice", "agentctl --system audit"), "echo work >file");
		assert_contains(as("root", "agentctl --system audit --verify"), "intact");
	}
}

static void an_install_under_another_prefix_works_too(void **state)
{
	as("root", "dpkg --purge agentd; mount --bind /opt/staged/usr/local /usr/local\n"
	           "agentd-add-workspace default");
	assert_contains(as("alice", jailed("pwd")), WORKSPACE);
	assert_contains(property("toolworker@default", "ExecStart"), "/usr/local/bin/toolworker");
	assert_contains(as("bob", "agentctl demo 2>&1"), "All 4 tests pass.");
	as("root",
	   "systemctl disable --now agentd.socket toolworker@default.socket; umount /usr/local\n"
	   "systemctl daemon-reload");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(the_demo_works_for_any_user),
		machine_test(the_man_pages_name_every_command_and_option),
		machine_test(bash_completes_commands_options_and_values),
		machine_test(an_upgrade_restarts_the_daemons_and_keeps_the_settings),
		machine_test(removal_keeps_the_logs_and_the_workspaces),
		machine_test(an_install_under_another_prefix_works_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
