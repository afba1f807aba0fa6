/* The jail's restrictions, seen from inside. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/socket.h"
#include "policy/kernel/landlock.h"
#include "tests/support/loopback.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"

#define KEY "sk-ant-not-a-real-key"

static Client *start(Scratch *scratch)
{
	return client_start(scratch, WORDS("-o", "jail.read=" HELPER("syscall")));
}

#define system_call(client, ...) bash(client, format(HELPER("syscall") " " __VA_ARGS__))

static void the_hosts_files_are_out_of_reach(void **state)
{
	Scratch *scratch = *state;

	put_file(scratch, "../home/.ssh/id_ed25519", "private");
	put_file(scratch, "../neighbour/notes", "private");

	g_autoptr(Client) client = start(scratch);
	Result *result =
		bash(client, format("cat %s/.ssh/id_ed25519 ../neighbour/notes /etc/shadow "
	                            "%s/audit/00000001.jsonl; echo x >../neighbour/notes",
	                            scratch->home, scratch->state));

	assert_lacks(result->text, "private");
	assert_lacks(result->text, "root:");
	assert_lacks(result->text, "\"begin\"");
	assert_contains(result->text, "jail.read");
	assert_string_equal(file_text(scratch, "../neighbour/notes"), "private");
	assert_fails(bash(client, "touch /usr/new"), "jail.write");
}

static void an_empty_git_folder_above_the_workspace_is_no_repository(void **state)
{
	put_file(*state, "../projects/neighbour", "private");
	host_shell(*state, "mkdir ../projects/.git ../projects/app");

	struct run run =
		run_program(*state, WORDS(PROGRAM("agentctl"), "--workspace", "../projects/app",
	                                  "call", "bash", "command=cat ../neighbour; echo git"));

	assert_contains(run.out, "git");
	assert_lacks(run.out, "private");
	assert_lacks(run.out, "part of the repository");
}

static void the_root_is_changed_and_read_only(void **state)
{
	need_namespaces();

	g_autoptr(Client) client = start(*state);

	assert_fails(bash(client, "stat /etc/shadow /sys/class /run /.host"),
	             "/.host': No such file");
	assert_succeeds(bash(client, "ls -d /etc/shadow /sys/class /run 2>/dev/null | wc -l"), "0");
	assert_fails(bash(client, "mkdir /new"), "Read-only file system");
	assert_fails(bash(client, "touch /usr/new"), "Read-only file system");
	assert_succeeds(bash(client, "hostname 2>/dev/null || uname -n"), "jail");
}

static void the_systems_folders_are_links_where_they_are_outside(void **state)
{
	const char *ask = "readlink -f /bin/sh /lib /sbin";

	need_namespaces();

	g_autoptr(Client) client = start(*state);

	assert_succeeds(bash(client, ask), host_shell(*state, ask));

	/* Then /bin has to be a folder. */
	g_autoptr(Client) other = client_start(*state, WORDS("-o", "jail.read=/bin/ls"));

	assert_succeeds(bash(other, "/bin/ls /bin/sh"), "/bin/sh");
}

static void it_has_namespaces_of_its_own(void **state)
{
	need_namespaces();

	g_autoptr(Client) client = start(*state);

	for (const char *const *kind = WORDS("user", "mnt", "pid", "net", "ipc", "uts"); *kind;
	     kind++) {
		const char *ask = format("readlink /proc/self/ns/%s", *kind);
		Result *inside = bash(client, ask);

		assert_succeeds(inside, *kind);
		assert_string_not_equal(inside->text, host_shell(*state, ask));
	}
	assert_fails(bash(client, format("ls /proc/%d", getpid())), "No such file");
}

static void the_hosts_processes_cannot_be_signalled_or_read(void **state)
{
	if (!namespaces_work() && landlock_abi() < LANDLOCK_ABI_SIGNAL_SCOPE)
		skip_because("this kernel's Landlock cannot scope signals");
	scratch_setenv(*state, "ANTHROPIC_API_KEY", KEY);

	pid_t bystander = start_program(*state, WORDS("sleep", "99"), NULL);
	g_autoptr(Client) client = start(*state);

	assert_fails(bash(client, format("kill %d", bystander)), "kill");
	assert_fails(bash(client, format("cat /proc/%d/environ", bystander)), "environ");
	assert_true(is_alive(bystander));
}

static void the_hosts_network_is_out_of_reach(void **state)
{
	int port;
	auto_fd int listener = loopback_listen(&port);
	g_autoptr(Client) client = start(*state);

	assert_fails(bash(client, format("echo hello >/dev/tcp/127.0.0.1/%d", port)), "");
	fcntl(listener, F_SETFL, O_NONBLOCK);
	assert_int_equal(accept(listener, NULL, NULL), -1);
}

static void a_host_socket_in_the_workspace_is_out_of_reach(void **state)
{
	auto_fd int listener = -1;

	need_program("curl");
	if (landlock_abi() < LANDLOCK_ABI_UNIX_SOCKETS)
		skip_because("this kernel's Landlock cannot govern Unix sockets");
	assert_true(socket_listen(scratch_path(*state, "host.sock"), &listener, NULL));

	g_autoptr(Client) client = start(*state);

	assert_fails(bash(client, "curl -sS -m 1 --unix-socket host.sock http://x/"),
	             "exit status 7");
	fcntl(listener, F_SETFL, O_NONBLOCK);
	assert_int_equal(accept(listener, NULL, NULL), -1);
}

static void the_key_is_in_no_environment_inside_or_outside(void **state)
{
	scratch_setenv(*state, "ANTHROPIC_API_KEY", KEY);
	scratch_setenv(*state, "WANTED", "passed");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.env=WANTED;SET=a=b"));
	Result *result =
		bash(client, "env; cat /proc/[0-9]*/environ 2>&1 | tr -d '\\0' | grep -a sk-");

	assert_lacks(result->text, KEY);
	assert_contains(result->text, "WANTED=passed\n");
	assert_contains(result->text, "SET=a=b\n");
	assert_lacks(host_shell(*state, format("tr -d '\\0' </proc/%d/environ", client->server)),
	             KEY);
}

static void no_descriptor_is_inherited(void **state)
{
	pid_t server = 0;
	int socket = -1;

	server = start_program(*state,
	                       WORDS("bash", "-c", "exec \"$0\" --stdio --workspace . 7</ 8<&0",
	                             PROGRAM("toolworker")),
	                       &socket);

	g_autoptr(Client) client = client_open(socket, NULL);

	client->server = server;
	assert_string_equal(bash(client, "cd /proc/$$/fd; echo *; readlink 0")->text,
	                    "0 1 2 3\n/dev/null\n"); /* 3 is the listing's own */
}

static void it_has_no_privilege_and_can_gain_none(void **state)
{
	g_autoptr(Client) client = start(*state);
	const char *status = bash(client, "cat /proc/self/status")->text;

	assert_contains(status, "CapEff:\t0000000000000000");
	assert_contains(status, "CapPrm:\t0000000000000000");
	assert_contains(status, "NoNewPrivs:\t1");
	assert_contains(status, "Seccomp:\t2");
	if (namespaces_work()) {
		assert_contains(status, "CapBnd:\t0000000000000000");
		assert_lacks(status, "Uid:\t0\t");
		assert_fails(bash(client, "test -w /proc/sys/kernel/core_pattern"),
		             "exit status 1");
	}
}

static void every_process_is_confined_but_the_launcher(void **state)
{
	g_autoptr(Client) client = start(*state);

	assert_succeeds(bash(client, "true"), "");

	g_autoptr(GArray) processes = descendants_of(client->server);

	assert_true(processes->len >= 4);
	for (size_t i = 0; i < processes->len; i++) {
		const char *path = format("/proc/%d/status", g_array_index(processes, pid_t, i));

		assert_eventually(strstr(file_text(*state, path), "Seccomp:\t2"));
		assert_contains(file_text(*state, path), "NoNewPrivs:\t1");
	}
}

static void system_calls_off_the_list_do_not_exist(void **state)
{
	static const long absent[] = { SYS_unshare,     SYS_setns,          SYS_mount,
		                       SYS_bpf,         SYS_keyctl,         SYS_perf_event_open,
		                       SYS_openat2,     SYS_io_uring_setup, SYS_clone3,
		                       SYS_userfaultfd, SYS_chroot,         SYS_pidfd_getfd };
	g_autoptr(Client) client = start(*state);

	assert_succeeds(system_call(client, "%d", SYS_getpid), "ok");
	for (size_t i = 0; i < G_N_ELEMENTS(absent); i++)
		assert_succeeds(system_call(client, "%ld", absent[i]), "ENOSYS");
	assert_succeeds(system_call(client, "%d %d", SYS_clone, CLONE_NEWUSER | SIGCHLD), "ENOSYS");
	assert_succeeds(system_call(client, "%d %d %d", SYS_socket, AF_VSOCK, SOCK_STREAM),
	                "ENOSYS");
	assert_succeeds(system_call(client, "%d %d %d", SYS_socket, AF_PACKET, SOCK_RAW), "ENOSYS");
}

static void no_setuid_file_can_be_left(void **state)
{
	g_autoptr(Client) client = start(*state);

	assert_fails(bash(client, "touch a; chmod 4755 a"), "refuses to set the setuid");
	assert_fails(bash(client, "chmod g+s a"), "Operation not permitted");
	assert_succeeds(system_call(client, "%d %d b %d 04755", SYS_openat, AT_FDCWD, O_CREAT),
	                "ENOSYS");
	assert_succeeds(system_call(client, "%d %d c 0102755", SYS_mknodat, AT_FDCWD), "ENOSYS");
	assert_string_equal(host_shell(*state, "find . -perm /6000"), "");
}

static void a_command_cannot_harm_the_worker(void **state)
{
	need_namespaces();

	g_autoptr(Client) client = start(*state);

	assert_succeeds(bash(client, "touch /tmp/same-jail"), "");
	assert_succeeds(system_call(client, "%d %d 1", SYS_ptrace, PTRACE_SEIZE), "EPERM");
	assert_succeeds(system_call(client, "%d %d $PPID", SYS_ptrace, PTRACE_SEIZE), "EPERM");
	assert_succeeds(system_call(client, "%d 1 7", SYS_prlimit64), "ENOSYS");
	assert_succeeds(system_call(client, "%d 0 1 19", SYS_setpriority), "ENOSYS");
	assert_succeeds(system_call(client, "%d 0 0x100000001 19", SYS_setpriority), "ENOSYS");
	assert_succeeds(system_call(client, "%d 1 8 a", SYS_sched_setaffinity), "ENOSYS");
	assert_fails(bash(client, "ls /proc/1/fd"), "/proc/1/fd");
	bash(client, "kill -STOP 1; kill -KILL 1; kill -TERM 1");
	assert_fails(bash(client, "setsid sleep 99 & echo $! >pid; kill -KILL $PPID; sleep 99"),
	             "ended early");
	assert_succeeds(bash(client, "! kill -0 $(<pid) && ls /tmp"), "same-jail");
}

static void files_belong_to_the_workspaces_owner(void **state)
{
	Scratch *scratch = *state;
	const uid_t owners[] = { geteuid(), geteuid() ?: 4242 };
	struct stat status;

	for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
		host_shell(scratch, format("rm -rf ./*; chmod 755 ..; chown %u .", owners[i]));

		g_autoptr(Client) client = client_start(scratch, NULL);

		assert_succeeds(bash(client, "touch by-command"), "");
		assert_succeeds(call_tool(client, "write_file", "{s:s, s:s}", "path", "new/by-tool",
		                          "content", "x"),
		                "Created");
		for (const char *const *path = WORDS("by-command", "new", "new/by-tool"); *path;
		     path++) {
			assert_return_code(stat(scratch_path(scratch, *path), &status), errno);
			assert_int_equal(status.st_uid, owners[i]);
		}
	}
}

static void settings_widen_the_jail(void **state)
{
	put_file(*state, "../docs/a", "readable");
	put_file(*state, "../cache/a", "");

	g_autoptr(Client) client =
		client_start(*state, WORDS("-o", "jail.read=../docs", "-o", "jail.write=../cache"));

	assert_succeeds(bash(client, "cat ../docs/a >../cache/a"), "");
	assert_string_equal(file_text(*state, "../cache/a"), "readable");
	assert_fails(bash(client, "echo >../docs/a"), "");
	assert_string_equal(file_text(*state, "../docs/a"), "readable");
}

static void read_only_means_every_tool(void **state)
{
	put_file(*state, "a", "kept");

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.read_only=true"));

	assert_succeeds(bash(client, "cp a $TMPDIR; cat $TMPDIR/a"), "kept");
	assert_fails(bash(client, "echo >a"), "jail.read_only");
	assert_fails(call_tool(client, "write_file", "{s:s, s:s}", "path", "a", "content", ""),
	             "jail.read_only");
	assert_string_equal(file_text(*state, "a"), "kept");
}

static void a_command_that_hits_a_limit_fails_alone(void **state)
{
	need_namespaces();

	g_autoptr(Client) client =
		client_start(*state, WORDS("-o", "jail.max_processes=20", "-o",
	                                   "jail.scratch_size=1M", "-o", "jail.max_open_files=64"));

	assert_fails(bash(client, "sh -c 'for i in $(seq 40); do sleep 99 & done'"),
	             "jail.max_processes");
	assert_succeeds(bash(client, "ls | cat | cat; echo next"), "next");
	assert_fails(bash(client, "head -c 2M /dev/zero >/tmp/big"), "jail.scratch_size");
	assert_fails(bash(client, "paste $(yes /dev/null | head -100)"), "jail.max_open_files");
	assert_fails(bash(client, "ulimit -n 65"), "");
	assert_succeeds(bash(client, "rm /tmp/big; ulimit -c"), "0");
}

/* In a cgroup of the test's own, since toolworker rearranges the one that it starts in. */
static void a_command_past_the_memory_limit_fails_alone(void **state)
{
	const char *cgroup = format("/sys/fs/cgroup/agentd-test-%d", getpid());
	int socket = -1;

	if (!strstr(file_text(*state, "/sys/fs/cgroup/cgroup.subtree_control") ?: "", "memory") ||
	    mkdir(cgroup, 0755) < 0)
		skip_because("this user cannot make a cgroup with a memory controller here");

	pid_t server = start_program(*state,
	                             WORDS("sh", "-c", "echo 0 >$0/cgroup.procs && exec \"$@\"",
	                                   cgroup, PROGRAM("toolworker"), "--stdio", "--workspace",
	                                   ".", "-o", "jail.max_memory=64M"),
	                             &socket);
	Client *client = client_open(socket, NULL);

	client->server = server;
	assert_succeeds(bash(client, "touch $TMPDIR/same-jail"), "");
	assert_fails(bash(client, "head -c 200M /dev/zero | tail -n 1 >/dev/null"),
	             "jail.max_memory");
	assert_succeeds(bash(client, "ls $TMPDIR"), "same-jail");
	client_free(client);
	host_shell(*state, format("rmdir %s/outside-jails %s", cgroup, cgroup));
}

static void no_setting_opens_the_log_or_a_store(void **state)
{
	Scratch *scratch = *state;

	for (const char *const *store = WORDS("audit", "undo", "conversations"); *store; store++) {
		host_shell(scratch, format("mkdir -p '%s/%s'", scratch->state, *store));

		const char *setting = format("jail.write=%s/%s", scratch->state, *store);
		struct run run = run_program(scratch, WORDS(PROGRAM("toolworker"), "--stdio",
		                                            "--workspace", ".", "-o", setting));

		assert_int_equal(run.status, 2);
		assert_contains(run.err, "which tools must not reach");
	}
}

static void what_not_everyone_may_read_in_etc_stays_out(void **state)
{
	const char *closed = host_shell(
		*state, "find /etc -type f ! -perm -o=r -printf '%P\\n' 2>/dev/null || true");
	g_autoptr(Client) client = start(*state);

	put_file(*state, "closed", format("%senvironment\ngitconfig\n", closed));
	assert_string_equal(
		bash(client,
	             "while read -r name; do for at in /etc /.etc; do head -c 1 \"$at/$name\" &>/dev/null && echo \"$at/$name\"; done; done <closed; echo none")
			->text,
		"none\n");
	assert_succeeds(bash(client, "cat /etc/shells >/dev/null && echo read"), "read");
}

static void a_setgid_workspace_still_takes_no_setuid_file(void **state)
{
	host_shell(*state, "chmod g+s .");

	g_autoptr(Client) client = start(*state);

	assert_succeeds(bash(client, "mkdir d; touch a; chmod 755 d; stat -c %a d"), "2755");
	assert_fails(bash(client, "chmod 4755 a"), "Operation not permitted");
	assert_fails(bash(client, "chmod 6755 a"), "Operation not permitted");
	assert_string_equal(host_shell(*state, "find . -perm /4000"), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_hosts_files_are_out_of_reach),
		scratch_test(an_empty_git_folder_above_the_workspace_is_no_repository),
		scratch_test(the_root_is_changed_and_read_only),
		scratch_test(the_systems_folders_are_links_where_they_are_outside),
		scratch_test(it_has_namespaces_of_its_own),
		scratch_test(the_hosts_processes_cannot_be_signalled_or_read),
		scratch_test(the_hosts_network_is_out_of_reach),
		scratch_test(a_host_socket_in_the_workspace_is_out_of_reach),
		scratch_test(the_key_is_in_no_environment_inside_or_outside),
		scratch_test(no_descriptor_is_inherited),
		scratch_test(it_has_no_privilege_and_can_gain_none),
		scratch_test(every_process_is_confined_but_the_launcher),
		scratch_test(system_calls_off_the_list_do_not_exist),
		scratch_test(no_setuid_file_can_be_left),
		scratch_test(a_command_cannot_harm_the_worker),
		scratch_test(files_belong_to_the_workspaces_owner),
		scratch_test(settings_widen_the_jail),
		scratch_test(read_only_means_every_tool),
		scratch_test(a_command_that_hits_a_limit_fails_alone),
		scratch_test(a_command_past_the_memory_limit_fails_alone),
		scratch_test(no_setting_opens_the_log_or_a_store),
		scratch_test(what_not_everyone_may_read_in_etc_stays_out),
		scratch_test(a_setgid_workspace_still_takes_no_setuid_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
