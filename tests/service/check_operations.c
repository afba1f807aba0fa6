/* What an operator sees when something is wrong, and what docs/operations.md tells them to do. */
#include "tests/service/machine.h"

#define WORKER "toolworker@default.service"
#define WAITS "touch began; until [ -e go ]; do sleep 0.01; done; echo ended"
#define CANNOT_START "MESSAGE_ID=fb6a7ff5b96c4143a18a5ad3186b80e2"
#define AUDIT_FAILED "MESSAGE_ID=9f0ebc9d6b8342599d1e951c1cec3539"
#define KEY_REJECTED "MESSAGE_ID=92bd2692bcc3432280572b1e68719ca7"
#define USER_REFUSED "MESSAGE_ID=5675bc7e5deb4765949a24132d29dba8"

static pid_t begin_call_as(const char *user)
{
	pid_t client = start_as(user, format("exec %s &>said", jailed(WAITS)));

	assert_eventually(access(WORKSPACE "/began", F_OK) == 0);
	as("root", "rm " WORKSPACE "/began");
	return client;
}

static void no_command_runs_elsewhere_while_its_workspace_is_down(void **state)
{
	const char *remove = format("cd /srv/agentd/web; %s", jailed("rm notes.txt"));

	as("root",
	   "agentd-add-workspace web; usermod -aG agentd-web alice; touch " WORKSPACE "/notes.txt");
	assert_contains(as("alice", "cd; agentctl --system --workspace web call bash command=pwd"),
	                "/srv/agentd/web");
	assert_contains(
		refused_as("root",
	                   "cd /srv/agentd/web; setpriv --reuid dave --regid dave --init-groups "
	                   "--reset-env agentctl --system call bash command='rm notes.txt'"),
		"dave may not use the workspace /srv/agentd/web");
	assert_contains(as("carol", "agentctl --system --workspace web audit"), "pwd");
	assert_contains(refused_as("carol", "agentctl --system audit"), "give --workspace one of");
	assert_lacks(refused_as("carol", "agentctl --system audit"), "add you to");

	as("root", "systemctl stop toolworker@web.socket toolworker@web");
	assert_contains(refused_as("alice", remove), "the workspace /srv/agentd/web is down");
	as("root", "rm /run/agentd/workspaces/web.sock"); /* as after a boot */
	assert_contains(refused_as("alice", remove), "the workspace /srv/agentd/web is down");

	as("root", "printf '[jail]\\nraed=/opt\\n' >>/etc/agentd/workspaces/web.conf\n"
	           "systemctl start toolworker@web.socket");
	assert_contains(refused_as("alice", remove), "the nearest known key is jail.read");
	assert_contains(journal(CANNOT_START " PRIORITY=2"), "jail.raed");
	assert_contains(as("alice", "cd " WORKSPACE "; agentctl --system call bash command=ls"),
	                "notes.txt");

	/* Once the file is mended, the next client starts it. */
	as("root", "sed -i /raed/d /etc/agentd/workspaces/web.conf");
	assert_eventually(try_as("alice", "agentctl --system --workspace web tools").status == 0);
}

static void a_reload_refuses_what_could_not_work(void **state)
{
	as("alice", jailed("true"));
	refused_as("root", "sed -i s/=agentd-default/=agentd-defualt/ " WORKSPACE_CONF
	                   "; systemctl reload " WORKER);
	refused_as("root", "sed -i s/defualt/default/ " WORKSPACE_CONF "; mkdir -p /srv/more\n"
	                   "printf '[jail]\\nwrite=/srv/more\\n' >>" WORKSPACE_CONF
	                   "; systemctl reload " WORKER);
	assert_contains(journal("-p err"), "there is no group named agentd-defualt");
	assert_contains(journal("-p err"), "ReadWritePaths=");
	as("alice", jailed("true"));
}

static void faults_reach_the_journal_at_their_priority_and_a_bounded_rate(void **state)
{
	mock_reply(*state, "{'status': 401, 'error': 'no such key'}");
	refused_as("alice", "agentctl --system ask Hello");
	assert_contains(journal(KEY_REJECTED " PRIORITY=3"), "was rejected");

	as("bob", "for _ in {1..30}; do ! agentctl --system tools 2>/dev/null; done");
	refused_as("carol", "agentctl --system ask Hello");
	assert_contains(journal(USER_REFUSED " PRIORITY=4"), "refused carol");
	assert_lacks(journal(USER_REFUSED), "alice");
	assert_in_range(atoi(as("root", "journalctl -q AGENTD_REFUSED=bob | wc -l")), 10, 20);

	as("root", "systemctl stop " WORKER "; cd " AUDIT_DIR "/..; mkdir -p audit\n"
	           "mount -t tmpfs -o size=64k,uid=$(id -u agentd-default) full audit\n"
	           "head -c 64k /dev/zero >audit/filler");

	const char *doctor = refused_as("alice", "agentctl --system doctor");
	const char *call = refused_as("alice", jailed("true"));

	as("root", "systemctl stop " WORKER "; umount " AUDIT_DIR);
	assert_contains(doctor, "No space left on device");
	assert_contains(call, "it did not run");
	assert_contains(journal(AUDIT_FAILED " PRIORITY=2"), "No space left on device");
}

static void an_upgrade_cuts_nothing_short_and_a_restart_says_why_it_waits(void **state)
{
	pid_t client = begin_call_as("alice");
	const char *old = property(WORKER, "MainPID");

	as("root", "dpkg --install /opt/agentd_*.deb");
	assert_contains(as("dave", jailed("echo served")), "served");
	as("alice", "touch " WORKSPACE "/go");
	assert_int_equal(stop_program(client, 0), EXIT_DONE);
	assert_eventually(!text_equal(property(WORKER, "MainPID"), old));

	as("alice", "rm " WORKSPACE "/go");
	client = begin_call_as("alice");
	as("root", "systemctl restart --no-block " WORKER);
	assert_eventually(text_equal(property(WORKER, "ActiveState"), "deactivating"));
	assert_contains(refused_as("dave", jailed("true")), "stopping or restarting");
	as("alice", "touch " WORKSPACE "/go");
	assert_int_equal(stop_program(client, 0), EXIT_DONE);
}

static void people_see_and_stop_their_own_calls_and_root_all(void **state)
{
	pid_t hers = begin_call_as("alice"), his = begin_call_as("dave");
	const char *call =
		as("alice", "agentctl --system status | awk '$2 == \"call\" { printf $1 }'");

	assert_int_equal(strlen(call), 12);
	assert_lacks(as("dave", "agentctl --system status --json"), "alice");
	assert_contains(as("carol", "agentctl --system status"), call);
	assert_contains(as("carol", "agentctl --system audit --outcome running"), "alice");
	for (const char *const *user = WORDS("dave", "carol", "bob"); *user; user++) {
		refused_as(*user, format("agentctl --system stop %s", call));
		refused_as(*user, "agentctl --system stop --user alice");
	}
	assert_contains(as("root", "agentctl --system status --metrics"),
	                "agentd_calls{workspace=\"" WORKSPACE "\",user=\"alice\"} 1\n");
	as("root", "agentctl --system stop --user alice");
	assert_int_equal(stop_program(hers, 0), EXIT_FAILED);
	assert_contains(as("alice", "cat said"), "stopped by root");

	hers = begin_call_as("alice");
	as("root", "gpasswd -d dave agentd-default; systemctl reload " WORKER);
	assert_int_equal(stop_program(his, 0), EXIT_FAILED);
	assert_contains(as("dave", "cat said"), "no longer has access");
	as("alice", "touch " WORKSPACE "/go");
	assert_int_equal(stop_program(hers, 0), EXIT_DONE);
}

static void each_user_has_a_budget_and_each_turn_a_record(void **state)
{
	as("root", "printf '[agent]\\ntokens_per_day=500\\n' >>/etc/agentd/service.conf");
	for (const char *const *user = WORDS("alice", "dave"); *user; user++) {
		mock_reply(*state, "{'text': 'Done.', 'input': 600}");
		as(*user, "agentctl --system ask Hello");
		assert_contains(refused_as(*user, "agentctl --system ask More"),
		                "agent.tokens_per_day is 500");
	}
	assert_contains(journal("AGENTD_EVENT=turn AGENTD_USER=alice"), "AGENTD_INPUT=600");
	assert_lacks(as("dave", "agentctl --system status --metrics"), "alice");
	assert_contains(as("root", "agentctl --system status --metrics | grep alice"),
	                "kind=\"input\"} 600\n");
}

/* The commands in the manual's block that follows this heading. */
static const char *manual(const char *heading)
{
	return as(
		"root",
		format("sed -n '/^## %s/,/^```$/p' /opt/operations.md | sed '1,/^```sh/d; $d' | grep .",
	               heading));
}

static void the_manuals_recipes_work(void **state)
{
	as("root", "agentd-add-workspace web; usermod -aG agentd-web bob");
	as("bob", jailed("echo work >file"));
	journal("");
	assert_contains(as("root", manual("Shipping the log")), "echo work >file");
	assert_lacks(as("root", manual("Shipping the log")), "echo work >file");

	as("root", manual("Backing up"));
	as("root", manual("Removing a workspace"));
	refused_as("root", "id agentd-web");
	assert_lacks(as("root", "agentctl --system status; ls /srv/agentd"), "web");
	as("alice", jailed("true"));

	as("root", manual("Restoring"));
	as("root", "usermod -aG agentd-web bob");
	assert_contains(as("root", "agentctl --system --workspace web audit --verify"), "intact");
	assert_contains(as("bob", jailed("cat file")), "work");
	assert_contains(as("bob", "agentctl --system undo"), "file");
	assert_int_equal(access("/srv/agentd/web/file", F_OK), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(no_command_runs_elsewhere_while_its_workspace_is_down),
		machine_test(a_reload_refuses_what_could_not_work),
		machine_test(faults_reach_the_journal_at_their_priority_and_a_bounded_rate),
		machine_test(an_upgrade_cuts_nothing_short_and_a_restart_says_why_it_waits),
		machine_test(people_see_and_stop_their_own_calls_and_root_all),
		machine_test(each_user_has_a_budget_and_each_turn_a_record),
		machine_test(the_manuals_recipes_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
