/* On a machine that forbids namespaces, which a seccomp filter stands in for. */
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/meta.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"
#include "tests/support/wire.h"

static int start_raw(Scratch *scratch, const char *isolation, pid_t *server)
{
	int socket = -1;

	*server = start_program(scratch,
	                        WORDS(HELPER("without_namespaces"), PROGRAM("toolworker"),
	                              "--stdio", "--workspace", ".", "-o", isolation, "-o",
	                              "jail.read=" HELPER("syscall")),
	                        &socket);
	return socket;
}

static Client *start(Scratch *scratch)
{
	pid_t server;
	Client *client = client_open(start_raw(scratch, "jail.isolation=landlock", &server), NULL);

	client->server = server;
	return client;
}

static void the_weaker_jail_is_offered_but_never_fallen_into(void **state)
{
	pid_t server;
	auto_fd int socket = start_raw(*state, "jail.isolation=namespaces", &server);
	const char *refusal = wire_ask(socket, "{'id':1,'method':'initialize'}");

	assert_contains(refusal, "cannot build the jail: cannot ");
	assert_contains(refusal, "-o jail.isolation=landlock");
	assert_contains(wire_ask(socket, "{'id':2,'method':'tools/call','params':{'name':'bash',"
	                                 "'arguments':{'command':'touch ran'}}}"),
	                "cannot build the jail");
	assert_contains(wire_ask(socket, "{'id':3,'method':'" METHOD_DOCTOR "'}"),
	                "'state':'missing'");
	assert_false(file_exists(*state, "ran"));
}

static void exec_says_why_there_is_no_jail(void **state)
{
	host_shell(*state, "head -c 5M /dev/urandom >large");

	struct run run = run_program(
		*state, WORDS(HELPER("without_namespaces"), PROGRAM("agentctl"), "-o",
	                      "jail.isolation=namespaces", "exec", "--", "touch", "ran"));

	assert_int_equal(run.status, 125);
	assert_contains(run.err, "agentctl: cannot build the jail: cannot ");
	assert_contains(run.err, "-o jail.isolation=landlock");
	/* Nor has it made a checkpoint first. */
	assert_string_equal(
		host_shell(*state, format("find %s -size +2M", ((Scratch *)*state)->state)), "");
	assert_false(file_exists(*state, "ran"));
}

static void the_same_tools_work_and_the_host_stays_closed(void **state)
{
	put_file(*state, "../home/notes", "private");

	g_autoptr(Client) client = start(*state);

	assert_succeeds(bash(client, "echo needle >a; cp a $TMPDIR; cp a ~"), "");
	assert_succeeds(call_tool(client, "edit_file", "{s:s, s:s, s:s}", "path", "a", "old_text",
	                          "needle", "new_text", "pin"),
	                "Edited");
	assert_succeeds(call_tool(client, "grep", "{s:s}", "pattern", "pin"), "a:1");
	assert_fails(bash(client, "cat ../home/notes"), "Permission denied");
	assert_fails(bash(client, "echo >../home/notes"), "Permission denied");
	assert_fails(bash(client, "touch ../new"), "Permission denied");
	assert_fails(bash(client, "cat /etc/shadow"), "jail.read");
}

static void only_connected_socket_pairs_can_be_made(void **state)
{
	static const int families[] = { AF_UNIX, AF_INET, AF_INET6, AF_NETLINK };
	g_autoptr(Client) client = start(*state);

	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		assert_succeeds(bash(client, format(HELPER("syscall") " %d %d %d", SYS_socket,
		                                    families[i], SOCK_STREAM)),
		                "ENOSYS");
	assert_succeeds(bash(client, format(HELPER("syscall") " %d %d %d 0 room-for-two",
	                                    SYS_socketpair, AF_UNIX, SOCK_DGRAM)),
	                "ENOSYS");
	assert_succeeds(bash(client, format(HELPER("syscall") " %d %d %d 0 room-for-two",
	                                    SYS_socketpair, AF_UNIX, SOCK_STREAM)),
	                "ok");
}

static void processes_and_scratch_files_end_with_the_connection(void **state)
{
	Client *client = start(*state);
	const char *tmp = format("%s", bash(client, "setsid sleep 99 & mkdir -m 0 $TMPDIR/shut; "
	                                            "printf %s $TMPDIR")
	                                       ->text);
	g_autoptr(GArray) processes = descendants_of(client->server);

	assert_true(file_exists(*state, tmp));
	client_free(client);
	assert_false(any_is_alive(processes));
	assert_false(file_exists(*state, tmp));
}

static void what_it_cannot_enforce_is_an_error_or_is_said(void **state)
{
	for (const char *const *option = WORDS("network.allow=example.com", "network.ask=true",
	                                       "network.host_ports=5432", "network.publish=8000",
	                                       "network.upstream=proxy.test", "jail.hide=*.pem");
	     *option; option++) {
		struct run run = run_program(
			*state, WORDS(PROGRAM("toolworker"), "--stdio", "--workspace", ".", "-o",
		                      "jail.isolation=landlock", "-o", *option));

		assert_int_equal(run.status, EXIT_USAGE);
		assert_contains(run.err, "needs jail.isolation=namespaces");
	}

	pid_t server;
	auto_fd int socket = start_raw(*state, "jail.isolation=landlock", &server);

	assert_contains(wire_ask(socket, "{'id':1,'method':'" METHOD_DOCTOR "'}"),
	                "'name':'secrets','state':'off','detail':'.env files are readable");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_weaker_jail_is_offered_but_never_fallen_into),
		scratch_test(exec_says_why_there_is_no_jail),
		scratch_test(the_same_tools_work_and_the_host_stays_closed),
		scratch_test(only_connected_socket_pairs_can_be_made),
		scratch_test(processes_and_scratch_files_end_with_the_connection),
		scratch_test(what_it_cannot_enforce_is_an_error_or_is_said),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
