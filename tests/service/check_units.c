/* The life of the system's units. */
#include <signal.h>

#include "tests/service/machine.h"

#define WORKER "toolworker@default.service"
#define WAITS "touch began; until [ -e go ]; do sleep 0.01; done; echo done >ended"

static const char *const units[] = { "agentd.service", WORKER, NULL };

static void converse(MockModel *mock)
{
	mock_reply(mock, "{'calls': [{'name': 'bash', 'arguments': {'command': 'id -un'}}]}");
	mock_reply(mock, "{'text': 'All done.'}");
	assert_contains(as("alice", "agentctl --system ask 'Who are you?'"), "All done.");
	assert_contains(mock_request(mock, -1), "agentd-default\\n");
}

static void the_first_client_starts_both_daemons_without_privileges(void **state)
{
	for (const char *const *unit = units; *unit; unit++)
		assert_string_equal(property(*unit, "ActiveState"), "inactive");
	converse(*state);
	for (const char *const *unit = units; *unit; unit++) {
		const char *status =
			as("root", format("cat /proc/%s/status", property(*unit, "MainPID")));

		assert_string_equal(property(*unit, "ActiveState"), "active");
		assert_lacks(status, "Uid:\t0\t");
		assert_contains(status, "CapBnd:\t0000000000000000");
		assert_string_not_equal(property(*unit, "MemoryMax"), "infinity");
		assert_string_not_equal(property(*unit, "TasksMax"), "infinity");
	}
}

static void the_units_are_sound_and_hardened(void **state)
{
	assert_string_equal(
		as("root", "systemd-analyze verify --man=no agentd.service " WORKER " 2>&1"), "");
	for (int i = 0; i < 2; i++)
		print_message(
			"%s",
			as("root", format("systemd-analyze security --threshold=%d %s | tail -1",
		                          i ? 33 : 15, units[i])));
}

static void the_key_is_a_credential_that_nobody_else_sees(void **state)
{
	converse(*state);
	assert_contains(mock_request(*state, 0), MOCK_KEY);
	for (const char *const *user = WORDS("alice", "agentd", "agentd-default"); *user; user++)
		assert_contains(refused_as(*user, "cat /etc/agentd/api-key"), "Permission denied");
	assert_lacks(journal(""), MOCK_KEY);
	assert_int_equal(try_as("root", "grep -r " MOCK_KEY " /var/lib/agentd").status, 1);
}

static void without_a_key_the_tools_still_work(void **state)
{
	as("root", "rm /etc/agentd/api-key");
	assert_contains(refused_as("alice", "agentctl --system ask Hello"), "there is no API key");
	assert_contains(as("alice", jailed("echo $((6 * 7))")), "42");
}

static void compilers_and_node_work_in_the_jail(void **state)
{
	as("alice",
	   jailed("echo 'int main(void) { return 0; }' >a.c && cc -fsanitize=address a.c && ./a.out"));
	as("alice", "agentctl --system doctor");
	need_program("node");
	assert_contains(as("alice", jailed("node -e 'console.log(6 * 7)'")), "42");
}

static void only_allowed_hosts_are_reached(void **state)
{
	const char *fetch = jailed("curl -fsS --noproxy '' http://127.0.0.1:8001/");

	as("bob", "printf 'HTTP/1.0 200 OK\\r\\n\\r\\nserved' >reply");
	start_as(
		"bob",
		"exec socat TCP-LISTEN:8001,bind=127.0.0.1,fork,reuseaddr \"SYSTEM:sed -n '/^.$/q'; cat reply\"");
	assert_eventually(try_as("bob", "curl -fsS http://127.0.0.1:8001/").status == 0);
	assert_contains(refused_as("alice", fetch), "connect");
	as("root", "printf '[network]\\nallow=127.0.0.1:8002\\n' >>" WORKSPACE_CONF
	           "; systemctl restart " WORKER);
	assert_contains(refused_as("alice", fetch), "403");
	as("root", "sed -i s/8002/8001/ " WORKSPACE_CONF "; systemctl restart " WORKER);
	assert_contains(as("alice", fetch), "served");
	assert_contains(journal("AGENTD_EVENT=network AGENTD_OUTCOME=ok"), "127.0.0.1:8001");
}

/* The server accepts only the real token. */
static void a_workspace_uses_a_token_that_only_root_can_read(void **state)
{
	as("root",
	   "cd /srv; openssl req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.crt "
	   "-subj /CN=server -addext subjectAltName=IP:127.0.0.1\n"
	   "echo \"sed '/^.$/q' | grep -q s3cret && printf 'HTTP/1.0 200 OK\\r\\n\\r\\nserved'\" >tls.sh\n"
	   "install -m 600 <(echo the-s3cret-token) /etc/agentd/token\n"
	   "mkdir /run/systemd/system/" WORKER ".d; cd $_\n"
	   "printf '[Service]\\nLoadCredential=token:/etc/agentd/token\\n"
	   "Environment=SSL_CERT_FILE=/srv/tls.crt\\n' >token.conf; systemctl daemon-reload\n"
	   "printf '[credential test]\\nhosts=127.0.0.1:8443\\nvariable=TOKEN\\n"
	   "file=/run/credentials/" WORKER "/token\\n' >>" WORKSPACE_CONF);
	start_as("root", "exec socat OPENSSL-LISTEN:8443,bind=127.0.0.1,fork,reuseaddr,verify=0,"
	                 "cert=/srv/tls.crt,key=/srv/tls.key 'EXEC:sh /srv/tls.sh' 2>/dev/null");
	assert_eventually(try_as("root", ": </dev/tcp/127.0.0.1/8443").status == 0);

	struct run fetch = try_as("alice", jailed("curl -fsS --noproxy '' https://127.0.0.1:8443/ "
	                                          "-H \"Authorization: Bearer $TOKEN\""));
	struct run look = try_as("alice", jailed("echo $TOKEN; cat /run/credentials/*/token"));

	as("root", "rm -r /etc/agentd/token /run/systemd/system/" WORKER ".d");
	assert_contains(format("%s%s", fetch.out, fetch.err), "served");
	assert_contains(format("%s%s", look.out, look.err), "No such file");
	assert_lacks(format("%s%s", look.out, look.err), "s3cret");
}

static bool has_restarted(const char *unit, const char *old_pid)
{
	/* In this order, or the old one could die between the two looks. */
	return !text_equal(property(unit, "MainPID"), old_pid) &&
	       text_equal(property(unit, "ActiveState"), "active");
}

static void each_daemon_comes_back_after_it_is_killed(void **state)
{
	converse(*state);
	for (const char *const *unit = units; *unit; unit++) {
		const char *pid = property(*unit, "MainPID");

		as("root", format("kill -KILL %s", pid));
		assert_eventually(has_restarted(*unit, pid));
		converse(*state);
	}
	assert_contains(as("root", "agentctl --system audit --verify"), "intact");
}

static void a_call_cut_off_by_a_crash_shows_as_interrupted(void **state)
{
	pid_t client = start_as("alice", format("exec %s 2>/dev/null", jailed(WAITS)));

	assert_eventually(access(WORKSPACE "/began", F_OK) == 0);
	/* Stopped first, or a monitor might see its jail die, and record that. */
	as("root", "systemctl kill --signal=STOP " WORKER "; systemctl kill --signal=KILL " WORKER);
	assert_int_equal(stop_program(client, 0), EXIT_FAILED);
	assert_contains(as("alice", "agentctl --system audit --outcome interrupted"),
	                "touch began");
}

static void the_watchdog_restarts_a_daemon_that_hangs_and_no_other(void **state)
{
	for (const char *const *unit = units; *unit; unit++)
		as("root",
		   format("mkdir /run/systemd/system/%s.d; cd $_\n"
		          "printf '[Service]\\nWatchdogSec=2\\nWatchdogSignal=KILL\\n' >soon.conf",
		          *unit));
	as("root", "systemctl daemon-reload; systemctl start agentd " WORKER);

	const char *pids[] = { property(units[0], "MainPID"), property(units[1], "MainPID") };

	for (int i = 0; i < 2; i++) {
		const char *other = property(units[!i], "MainPID");

		as("root", format("kill -STOP %s", pids[i]));
		assert_eventually(has_restarted(units[i], pids[i]));
		assert_string_equal(property(units[!i], "MainPID"), other);
	}
	as("root", "rm -r /run/systemd/system/{agentd,toolworker@default}.service.d");
}

static void a_reload_applies_unless_the_file_is_bad(void **state)
{
	converse(*state);
	as("root", "printf '[model]\\nname=second\\n' >>/etc/agentd/service.conf\n"
	           "printf '[jail]\\nenv=WORD=second\\n' >>" WORKSPACE_CONF "\n"
	           "systemctl reload agentd " WORKER);
	for (const char *const *unit = units; *unit; unit++)
		assert_eventually(
			strstr(journal(format("-u %s", *unit)), "reloaded the configuration"));
	as("root",
	   "printf '[model]\\nnmae=third\\n' | tee -a /etc/agentd/service.conf " WORKSPACE_CONF);
	for (const char *const *unit = units; *unit; unit++) {
		refused_as("root", format("systemctl reload %s", *unit));
		assert_string_equal(property(*unit, "ActiveState"), "active");
	}
	assert_contains(journal(""), "the nearest known key is model.name");
	assert_contains(as("alice", jailed("echo $WORD")), "second");
	converse(*state);
	assert_contains(mock_request(*state, -1), "\"second\"");
}

static void a_stop_lets_a_call_end_and_leaves_no_process(void **state)
{
	mock_reply(
		*state,
		"{'calls': [{'name': 'bash', 'arguments': {'command': 'setsid sleep 999', 'background': true}},"
		" {'name': 'bash', 'arguments': {'command': '" WAITS "'}}]}");

	pid_t client = start_as("alice", "exec agentctl --system ask Wait &>/dev/null");

	assert_eventually(access(WORKSPACE "/began", F_OK) == 0);

	pid_t stop = start_as(
		"root",
		"exec systemctl stop agentd.{socket,service} toolworker@default.{socket,service}");

	assert_eventually(text_equal(property("agentd.service", "ActiveState"), "deactivating"));
	as("alice", "touch " WORKSPACE "/go");
	assert_int_equal(stop_program(stop, 0), 0);
	stop_program(client, 0);
	assert_string_equal(as("alice", "cat " WORKSPACE "/ended"), "done\n");
	assert_contains(journal("AGENTD_OUTCOME=ok"), "touch began");
	for (const char *const *unit = units; *unit; unit++)
		assert_string_equal(property(*unit, "Result"), "success");
	assert_lacks(journal(""), "Killing process");
	assert_string_equal(try_as("root", "pgrep -a -u agentd,agentd-default").out, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(the_first_client_starts_both_daemons_without_privileges),
		machine_test(the_units_are_sound_and_hardened),
		machine_test(the_key_is_a_credential_that_nobody_else_sees),
		machine_test(without_a_key_the_tools_still_work),
		machine_test(compilers_and_node_work_in_the_jail),
		machine_test(only_allowed_hosts_are_reached),
		machine_test(a_workspace_uses_a_token_that_only_root_can_read),
		machine_test(each_daemon_comes_back_after_it_is_killed),
		machine_test(a_call_cut_off_by_a_crash_shows_as_interrupted),
		machine_test(the_watchdog_restarts_a_daemon_that_hangs_and_no_other),
		machine_test(a_reload_applies_unless_the_file_is_bad),
		machine_test(a_stop_lets_a_call_end_and_leaves_no_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
