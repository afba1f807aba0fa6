/* Who may do what, and what the log says of it. */
#include "tests/service/machine.h"

#define JOIN(group) "Ask an administrator to add you to the group " group

static void ask_to_run(MockModel *mock, const char *user, const char *flags, const char *command)
{
	mock_reply(mock, "{'calls': [{'name': 'bash', 'arguments': {'command': '%s'}}]}", command);
	mock_reply(mock, "{'text': 'Done.'}");
	as(user, format("agentctl --system %s ask 'A private matter'", flags));
}

static void an_outsider_is_told_which_group_to_join(void **state)
{
	for (const char *const *command = WORDS(
		     "--system ask Hello", "--system call bash command=true", "--system audit",
		     "--system policy check ls", "--socket " WORKER_SOCKET " tools");
	     *command; command++)
		assert_contains(refused_as("bob", format("agentctl %s", *command)),
		                JOIN("agentd-default"));
	assert_int_equal(mock_request_count(*state), 0);
	assert_contains(refused_as("bob", "ls " WORKSPACE), "Permission denied");

	as("root", "usermod -aG agentd-default bob");
	ask_to_run(*state, "bob", "", "true");
}

static void each_workspace_has_its_own_user_and_members(void **state)
{
	as("alice", jailed("true")); /* so that agentd is running already */
	as("root", "agentd-add-workspace web; usermod -aG agentd-web bob");
	ask_to_run(*state, "bob", "", "id -un >who");
	assert_string_equal(as("bob", "cat /srv/agentd/web/who"), "agentd-web\n");
	assert_contains(
		refused_as("alice", "agentctl --system --workspace /srv/agentd/web ask Hello"),
		JOIN("agentd-web"));
	assert_contains(refused_as("carol", "agentctl --system --workspace /srv/agentd/web tools"),
	                JOIN("agentd-web"));
	assert_contains(refused_as("agentd-web", "ls " WORKSPACE), "Permission denied");
	assert_contains(as("carol", "agentctl --socket /run/agentd/workspaces/web.sock audit"),
	                "id -un");
	for (const char *const *name = WORDS("''", "../etc", "Web", "auditors", "a b"); *name;
	     name++)
		assert_int_equal(try_as("root", format("agentd-add-workspace %s", *name)).status,
		                 EXIT_USAGE);
}

static void a_member_runs_a_program_with_pipes_or_a_terminal(void **state G_GNUC_UNUSED)
{
	assert_string_equal(
		as("alice", "echo in | agentctl --system exec sh -c 'cat; id -un >/dev/stdout'"),
		"in\nagentd-default\n");
	assert_contains(
		as("alice", "script -qec 'agentctl --system exec tty' /dev/null </dev/null"),
		"/dev/pts/0");
	assert_contains(refused_as("bob", "agentctl --system exec true"), JOIN("agentd-default"));
}

static void members_do_not_see_each_others_conversations(void **state)
{
	ask_to_run(*state, "alice", "", "true");
	assert_contains(as("alice", "agentctl --system sessions --all"), "A private matter");
	assert_lacks(as("dave", "agentctl --system sessions --all"), "A private matter");
	assert_contains(refused_as("alice", "ls /var/lib/agentd/agent"), "Permission denied");
}

static void members_see_their_own_calls_and_auditors_all(void **state)
{
	ask_to_run(*state, "alice", "", "echo by-alice");
	as("dave", jailed("echo by-dave"));
	assert_contains(as("alice", "agentctl --system audit"), "by-alice");
	assert_lacks(as("alice", "agentctl --system audit --json"), "by-dave");
	for (const char *const *user = WORDS("carol", "root"); *user; user++) {
		assert_contains(as(*user, "agentctl --system audit --user alice"), "by-alice");
		assert_contains(as(*user, "agentctl --system audit --user dave"), "by-dave");
	}
	assert_contains(refused_as("carol", jailed("true")), JOIN("agentd-default"));
	assert_contains(refused_as("alice", "ls " AUDIT_DIR), "Permission denied");
}

static void the_journal_names_the_person_the_conversation_and_the_approver(void **state)
{
	ask_to_run(*state, "alice", "--yes", "git reset --hard");
	refused_as("dave", jailed("sudo true"));
	as("dave", jailed("true 'one\ntwo \033[31m'"));

	const char *asked = journal("AGENTD_TOOL=bash AGENTD_USER=alice AGENTD_EVENT=end");

	assert_contains(asked, "AGENTD_APPROVER=alice");
	assert_contains(asked, "AGENTD_CONVERSATION=");
	assert_contains(asked, format("AGENTD_VIA=%s", as("root", "id -u agentd")));
	assert_contains(journal("AGENTD_OUTCOME=denied"), "MESSAGE=dave end bash denied sudo true");
	assert_lacks(journal("AGENTD_OUTCOME=denied"), "alice");
	assert_contains(journal("AGENTD_USER=dave"), "'one\\ntwo \\x1b[31m'");
}

static void the_journal_shows_a_log_that_was_cut_short(void **state)
{
	as("alice", jailed("true"));
	as("alice", jailed("true"));
	journal("");
	assert_contains(as("root", "agentctl --system audit --verify"),
	                "the journal's copy of record 4");
	as("root", "sed -i 3,4d " AUDIT_DIR "/*.jsonl");
	assert_contains(refused_as("root", "agentctl --system audit --verify"),
	                "the log ends at record 2, but the journal has record 4");
	as("alice",
	   jailed("true")); /* the log is as long as before, and ends as the journal does */
	journal("");
	assert_contains(refused_as("root", "agentctl --system audit --verify"),
	                "record 4 is not the one in the journal");
}

static void a_member_and_the_agent_commit_in_turn(void **state)
{
	as("alice",
	   "git config --global user.name Alice; git config --global user.email alice@localhost\n"
	   "git config --global safe.directory " WORKSPACE "\n"
	   "cd " WORKSPACE "; umask 077; git init -q; mkdir hers; echo 1 >hers/file\n"
	   "git add .; git commit -m first");
	as("dave", "agentctl --system call edit_file path=hers/file old_text=1 new_text=2\n"
	           "agentctl --system call write_file path=its/file content=3");
	as("dave", jailed("echo 4 >>hers/file && git add . && git commit -m second"));
	as("alice",
	   "cd " WORKSPACE
	   "; echo 5 | tee -a {hers,its}/file its/new; git add .; git commit -m third; git gc -q");
	as("dave", jailed("git rm -r its && git commit -m fourth && git fsck"));
	assert_string_equal(as("alice",
	                       "cd " WORKSPACE
	                       "; git status --short; git log --format=%an; cat hers/file"),
	                    "agentd\nAlice\nagentd\nAlice\n2\n4\n5\n");
}

static void members_see_and_undo_their_own_calls_and_root_all(void **state)
{
	as("alice", "cd " WORKSPACE "; mkdir hers; echo 1 >hers/file");
	ask_to_run(*state, "alice", "", "rm -r hers");

	const char *hers =
		as("alice", "agentctl --system changes | awk '/rm -r hers/ { printf $1 }'");

	assert_string_not_equal(hers, "");
	assert_contains(refused_as("dave", "agentctl --system undo --force"), "nothing to undo");
	as("dave", jailed("touch his"));
	assert_lacks(as("dave", "agentctl --system changes --all; agentctl --system diff"), "hers");
	for (const char *const *command = WORDS("diff", "undo --force", "redo --guarded"); *command;
	     command++)
		assert_contains(
			refused_as("dave", format("agentctl --system %s %s", *command, hers)),
			"no call named");

	as("alice", "agentctl --system undo");
	assert_contains(refused_as("dave", "agentctl --system redo"), "nothing to redo");
	assert_string_equal(as("alice", "cd " WORKSPACE "; echo 2 >>hers/file; cat hers/file; ls"),
	                    "1\n2\nhers\nhis\n");
	assert_contains(as("root", "agentctl --system undo"), "D his");
	assert_contains(as("root", "agentctl --system audit --user alice --tool undo"), " ok ");
}

static void socat_can_call_a_tool(void **state)
{
	assert_contains(
		as("alice",
	           "echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":"
	           "{\"name\":\"bash\",\"arguments\":{\"command\":\"pwd\"}}}' |\n"
	           "socat -t 60 - UNIX-CONNECT:" WORKER_SOCKET),
		"\"text\":\"" WORKSPACE);
}

static void a_socket_forwarded_by_ssh_is_audited_as_the_ssh_user(void **state)
{
	if (access("/usr/sbin/sshd", X_OK) < 0)
		skip_because("sshd is not installed, and could not be fetched");
	as("bob", "ssh-keygen -q -N '' -t ed25519 -f key");
	as("root",
	   "id sshd || useradd --system sshd; mkdir -p /run/sshd; cd /run/sshd\n"
	   "ssh-keygen -q -N '' -t ed25519 -f host; install -m 644 /home/bob/key.pub alice");
	start_as(
		"root",
		"exec /usr/sbin/sshd -D -f /dev/null -h /run/sshd/host -o ListenAddress=127.0.0.1:2222 "
		"-o AuthorizedKeysFile=/run/sshd/%u");
	start_as("bob",
	         "exec ssh -qN -i key -p 2222 -o StrictHostKeyChecking=no -o ConnectionAttempts=10 "
	         "-L ~/far.sock:" WORKER_SOCKET " alice@127.0.0.1");
	assert_eventually(access("/home/bob/far.sock", F_OK) == 0);
	assert_contains(as("bob", "agentctl --socket far.sock call bash command=pwd"), WORKSPACE);

	mock_reply(*state, "{'calls': [{'name': 'bash', 'arguments': {'command': 'touch far'}}]}");
	mock_reply(*state, "{'text': 'Done.'}");
	start_as("bob",
	         format("ANTHROPIC_API_KEY=" MOCK_KEY
	                " exec agentd --listen near.sock --worker ~/far.sock -o model.base_url=%s",
	                mock_url(*state)));
	assert_eventually(access("/home/bob/near.sock", F_OK) == 0);
	as("bob", "agentctl --socket near.sock ask Go");
	assert_contains(as("root", "agentctl --system audit --user alice --outcome ok"),
	                "touch far");
	assert_contains(
		as("bob",
	           "agentctl --remote 'ssh -i key -p 2222 alice@127.0.0.1 agentctl --system mcp' "
	           "call bash command=ls"),
		"far");
	assert_lacks(as("root", "agentctl --system audit --json"), "bob");
}

static void user_units_serve_a_project_in_a_home(void **state)
{
	mock_reply(*state,
	           "{'calls': [{'name': 'bash', 'arguments': {'command': 'id -un >who'}}]}");
	mock_reply(*state, "{'text': 'Done.'}");
	as("root", "systemctl start user@$(id -u bob)");
	as("bob",
	   format("mkdir -p .config/agentd 'my café'; echo " MOCK_KEY " >.config/agentd/api-key\n"
	          "printf '[model]\\nbase_url=%s\\n' >.config/agentd/agentd.conf; cd 'my café'\n"
	          "unit=toolworker@$(systemd-escape --path \"$PWD\")\n"
	          "systemctl --user enable --now agentd.socket \"$unit.socket\"\n"
	          "agentctl --socket $XDG_RUNTIME_DIR/agentd/agentd.sock ask Go\n"
	          "systemctl --user reload agentd \"$unit\"",
	          mock_url(*state)));
	assert_string_equal(as("bob", "cat 'my café/who'"), "bob\n");
	assert_contains(journal("AGENTD_USER=bob"), "id -un");
	assert_contains(
		refused_as("alice",
	                   "agentctl --socket /run/user/$(id -u bob)/agentd/agentd.sock tools"),
		"Permission denied");
	assert_contains(refused_as("bob",
	                           "systemctl --user stop 'toolworker@*.socket'; cd 'my café'\n"
	                           "agentctl --socket $XDG_RUNTIME_DIR/agentd/agentd.sock tools"),
	                "the workspace /home/bob/my café is down");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(an_outsider_is_told_which_group_to_join),
		machine_test(each_workspace_has_its_own_user_and_members),
		machine_test(a_member_runs_a_program_with_pipes_or_a_terminal),
		machine_test(members_do_not_see_each_others_conversations),
		machine_test(members_see_their_own_calls_and_auditors_all),
		machine_test(the_journal_names_the_person_the_conversation_and_the_approver),
		machine_test(the_journal_shows_a_log_that_was_cut_short),
		machine_test(a_member_and_the_agent_commit_in_turn),
		machine_test(members_see_and_undo_their_own_calls_and_root_all),
		machine_test(socat_can_call_a_tool),
		machine_test(a_socket_forwarded_by_ssh_is_audited_as_the_ssh_user),
		machine_test(user_units_serve_a_project_in_a_home),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
