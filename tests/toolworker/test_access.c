/* One toolworker, and clients who are other users, or who behave badly. */
#include <grp.h>
#include <pwd.h>
#include <signal.h>

#include "common/files.h"
#include "common/meta.h"
#include "common/meta_status.h"
#include "common/socket.h"
#include "tests/support/mcp_client.h"
#include "tests/support/wire.h"

#define CALL(command) \
	"{'id':1,'method':'tools/call','params':{'name':'bash','arguments':{'command':'" command \
	"'}}}"
#define REQUEST(method) "{'id':1,'method':'" method "','params':{'command':'ls'}}"

#define STOP_ROOT "{'id':1,'method':'" METHOD_STOP "','params':{'user':'root','everyone':true}}"

enum {
	NOBODY = 65534
};

/* Abstract, since no other user can enter the scratch folder. */
static const char *address(Scratch *scratch)
{
	return format("@%s", scratch->root);
}

static Client *serve(Scratch *scratch, const char *setting)
{
	start_program(scratch,
	              WORDS(PROGRAM("toolworker"), "--workspace", ".", "--listen", address(scratch),
	                    "-o", setting),
	              NULL);
	return client_connect(address(scratch), NULL);
}

static int connect_as(Scratch *scratch, uid_t uid)
{
	uid_t own = geteuid();
	int fd = -1;

	assert_return_code(seteuid(uid), errno);
	socket_connect(address(scratch), &fd, NULL);
	assert_return_code(seteuid(own), errno);
	assert_true(fd >= 0);
	return fd;
}

/* Returns nobody's group. */
static const char *need_another_user(void)
{
	if (geteuid() != 0 || !getpwuid(NOBODY))
		skip_because("only root can connect as the user nobody");
	return format("%s", getgrgid(getpwuid(NOBODY)->pw_gid)->gr_name);
}

static void an_outsider_gets_nothing_but_the_name_of_the_group(void **state)
{
	need_another_user();

	client_free(serve(*state, "access.groups=root"));

	auto_fd int fd = connect_as(*state, NOBODY);

	for (const char *const *request =
	             WORDS("{'id':1,'method':'initialize','params':{'_meta':{'" META_UID "':0}}}",
	                   CALL("touch ran"), REQUEST("server/discover"), REQUEST("tools/list"),
	                   REQUEST(METHOD_AUDIT), REQUEST(METHOD_AUDIT_VERIFY),
	                   REQUEST(METHOD_POLICY_CHECK), REQUEST(METHOD_DOCTOR),
	                   REQUEST(METHOD_STATUS), REQUEST(METHOD_STOP));
	     *request; request++)
		assert_contains(wire_ask(fd, *request), "add you to the group root");
	assert_false(file_exists(*state, "ran"));
}

static void check_member(Scratch *scratch, const char *setting)
{
	g_autoptr(Client) owner = serve(scratch, setting);
	auto_fd int fd = connect_as(scratch, NOBODY);

	assert_succeeds(bash(owner, "echo by-the-owner"), "by-the-owner");
	assert_contains(wire_ask(fd, CALL("echo $((6 * 7))")), "'text':'42");

	const char *log = wire_ask(fd, REQUEST(METHOD_AUDIT));

	assert_contains(log, "'uid':65534,'user':'nobody'");
	assert_lacks(log, "by-the-owner");
	assert_contains(wire_ask(fd, REQUEST(METHOD_STATUS)), "'connections':[]");
	assert_contains(wire_ask(fd, STOP_ROOT), "'stopped':[]");
}

static void a_listed_user_is_served_and_sees_only_their_own_calls(void **state)
{
	need_another_user();
	check_member(*state, "access.users=somebody;nobody");
}

static void so_is_a_member_of_a_listed_group(void **state)
{
	check_member(*state, format("access.groups=no-such-group;%s", need_another_user()));
}

static void an_auditor_reads_all_calls_and_can_make_none(void **state)
{
	g_autoptr(Client) owner = serve(*state, format("access.auditors=%s", need_another_user()));
	auto_fd int fd = connect_as(*state, NOBODY);

	assert_succeeds(bash(owner, "echo by-the-owner"), "by-the-owner");
	assert_contains(wire_ask(fd, REQUEST(METHOD_AUDIT)), "by-the-owner");
	assert_contains(wire_ask(fd, REQUEST(METHOD_AUDIT_VERIFY)), "'intact':true");
	assert_contains(wire_ask(fd, CALL("true")), "nobody may not use the workspace");
	assert_contains(wire_ask(fd, REQUEST(METHOD_STATUS)), "'user':'root'");
	assert_contains(wire_ask(fd, STOP_ROOT), "'stopped':[]");
}

static void a_reload_ends_the_connections_of_those_who_lost_access(void **state)
{
	need_another_user();
	put_file(*state, "../access.conf", "[access]\nusers=nobody\n");

	pid_t server = start_program(*state,
	                             WORDS(PROGRAM("toolworker"), "--workspace", ".", "--listen",
	                                   address(*state), "--config", "../access.conf"),
	                             NULL);
	g_autoptr(Client) owner = client_connect(address(*state), NULL);
	auto_fd int fd = connect_as(*state, NOBODY);

	wire_send(fd, CALL("touch began; sleep 99"));
	assert_eventually(file_exists(*state, "began"));
	put_file(*state, "../access.conf", "");
	kill(server, SIGHUP);
	assert_contains(wire_receive(fd), METHOD_STOPPED);
	assert_contains(wire_receive(fd), "no longer has access");
	assert_string_equal(wire_receive(fd), "");
	assert_succeeds(bash(owner, "echo served"), "served");
}

static bool is_let_in(Scratch *scratch, uid_t uid)
{
	auto_fd int fd = connect_as(scratch, uid);
	const char ping[] = "{\"id\":1,\"method\":\"ping\"}\n";

	(void)!write(fd, ping, strlen(ping)); /* it may have been turned away already */
	return strstr(wire_receive(fd), "'result'");
}

static void each_user_has_their_own_share_of_connections(void **state)
{
	need_another_user();

	Client *owner = serve(*state, "access.max_connections=1");
	bool again = false;

	assert_false(is_let_in(*state, 0));
	assert_true(is_let_in(*state, NOBODY));
	client_free(owner);
	assert_eventually(again || (again = is_let_in(*state, 0)));
}

static void a_client_that_stalls_floods_or_vanishes_harms_no_other(void **state)
{
	g_autoptr(Client) good = serve(*state, "access.users=");
	auto_fd int stalled = connect_as(*state, geteuid());
	auto_fd int deaf = connect_as(*state, geteuid());
	auto_fd int gone = connect_as(*state, geteuid());

	assert_int_equal(write(stalled, "{\"id\":", 6), 6);
	for (int i = 0; i < 500; i++) /* far more replies than a socket holds */
		wire_send(deaf, REQUEST("tools/list"));
	wire_send(gone, CALL("touch up; sleep 99"));
	assert_eventually(file_exists(*state, "up"));
	release_fd(&gone);

	g_autoptr(Client) late = client_connect(address(*state), NULL);

	assert_succeeds(bash(good, "echo served"), "served");
	assert_succeeds(bash(late, "echo served"), "served");
	assert_contains(wire_ask(stalled, "1,'method':'ping'}"), "'result'");
	assert_eventually(
		strstr(host_shell(*state, "cat ~/.local/state/agentd/audit/*"), "\"cancelled\""));
}

static void an_outsider_gets_few_connections_and_small_buffers(void **state)
{
	int fds[8];

	need_another_user();

	g_autoptr(Client) owner = serve(*state, "access.groups=root");

	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		assert_contains(wire_ask(fds[i] = connect_as(*state, NOBODY), REQUEST("ping")),
		                "'result'");

	auto_fd int ninth = connect_as(*state, NOBODY);

	assert_contains(wire_receive(ninth), "add you to the group root");
	assert_string_equal(wire_receive(ninth), "");
	assert_contains(wire_ask(fds[0], format("{'id':1,'method':'ping','params':{'a':'%*s'}}",
	                                        1 << 20, "")),
	                "unfinished messages are over 64 KiB");
	assert_succeeds(bash(owner, format("true # %*s", 1 << 20, "")), "");
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		close(fds[i]);
}

static void a_members_connections_share_one_budget(void **state)
{
	g_autoptr(Client) first G_GNUC_UNUSED = serve(*state, "access.groups=root");
	const char *unfinished = format("%*s", 15 << 20, "");
	const char *large = format("{'id':1,'method':'ping','params':{'a':'%*s'}}", 4 << 20, "");
	int fds[17];

	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		assert_true(write_all(fds[i] = connect_as(*state, geteuid()), unfinished,
		                      strlen(unfinished)));

	auto_fd int fd = connect_as(*state, geteuid());

	assert_eventually(strstr(wire_ask(fd, large), "unfinished messages are over"));
	assert_contains(wire_ask(fd, REQUEST("ping")), "'result'");
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		close(fds[i]);
	assert_eventually(strstr(wire_ask(fd, large), "'result'"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_outsider_gets_nothing_but_the_name_of_the_group),
		scratch_test(a_listed_user_is_served_and_sees_only_their_own_calls),
		scratch_test(so_is_a_member_of_a_listed_group),
		scratch_test(an_auditor_reads_all_calls_and_can_make_none),
		scratch_test(a_reload_ends_the_connections_of_those_who_lost_access),
		scratch_test(each_user_has_their_own_share_of_connections),
		scratch_test(a_client_that_stalls_floods_or_vanishes_harms_no_other),
		scratch_test(an_outsider_gets_few_connections_and_small_buffers),
		scratch_test(a_members_connections_share_one_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
