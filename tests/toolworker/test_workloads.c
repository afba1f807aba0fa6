/* Everyday work must pass in the jail. */
#include "tests/support/mcp_client.h"

struct workload {
	const char *name;
	const char *needs; /* a command that succeeds in the jail if the toolchain is installed */
	bool opens_sockets;
	const char *command, *prints;
};

#define PYTHON(code) "cat >a.py <<'END'\n" code "\nEND\npython3 a.py"

static const struct workload workloads[] = {
	{ "git commits as the user", "git --version", false,
	  "git init -q; echo >a; git add -A; git commit -qm one; git log --format='%an <%ae>'; ls -A",
	  "Test \"T\" User <test@example.invalid>\n.git\na\n" },
	{ "python runs threads under asyncio", "python3 -V", false,
	  PYTHON("import asyncio\nprint(asyncio.run(asyncio.to_thread(lambda: 6 * 7)))"), "42" },
	{ "python starts a multiprocessing manager", "python3 -V", true,
	  PYTHON("import multiprocessing as m\nif __name__ == '__main__':\n"
	         "    with m.Manager() as manager, m.Pool(2) as pool:\n"
	         "        print(manager.list(pool.map(abs, [-4, -2])))"),
	  "[4, 2]" },
	{ "unix and loopback sockets work", "python3 -V", true,
	  PYTHON("import socket as s, os, pty\n"
	         "for family, at in (s.AF_UNIX, 'sock'), (s.AF_INET, ('localhost', 0)):\n"
	         "    server = s.socket(family); server.bind(at); server.listen()\n"
	         "    client = s.socket(family); client.connect(server.getsockname())\n"
	         "    client.send(b'hi'); print(server.accept()[0].recv(2))\n"
	         "print(os.isatty(pty.openpty()[1]))"),
	  "b'hi'\nb'hi'\nTrue" },
	{ "python makes a venv", "python3 -c 'import venv'", false,
	  "python3 -m venv --without-pip v; v/bin/python -c 'import sys; print(sys.prefix)'",
	  "work/v" },
	{ "node runs programs, and npm its scripts", "npm -v", false,
	  "echo '{\"scripts\":{\"t\":\"node a.js\"}}' >package.json\n"
	  "echo 'console.log(`${require(\"child_process\").execFileSync(\"expr\",[6,\"*\",7])}`)' >a.js\n"
	  "npm run -s t",
	  "42" },
	{ "cmake and make build a program", "cmake --version && make -v", false,
	  "echo 'int main(void) { return 42; }' >a.c\n"
	  "printf 'cmake_minimum_required(VERSION 3.10)\\nproject(a C)\\nadd_executable(a a.c)' "
	  ">CMakeLists.txt\ncmake -B b -G 'Unix Makefiles'; make -C b -j2; b/a || echo $?",
	  "\n42" },
	{ "ASan finds a leak", "echo 'int main(){}' | cc -fsanitize=address -xc -", false,
	  "echo '#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) (void)!malloc(7); }' "
	  ">a.c; cc -fsanitize=address a.c; ! ./a.out",
	  "LeakSanitizer: detected memory leaks" },
	{ "gdb stops at a breakpoint", "gdb -v", false,
	  "echo 'int answer = 42; int main(void) { return 0; }' >a.c; cc -g a.c\n"
	  "gdb -q -batch -ex 'break main' -ex run -ex 'print answer' ./a.out",
	  "$1 = 42" },
	{ "go builds", "go version", false,
	  "echo 'package main; func main() { println(6 * 7) }' >a.go; go run a.go", "42" },
	{ "cargo builds", "cargo -V", false,
	  "cargo new -q --vcs none a; cd a; cargo run -q --offline", "Hello, world!" },
	{ "java compiles and runs", "javac -version", false,
	  "echo 'class A { public static void main(String[] a) { System.out.println(6 * 7); } }' >A.java\n"
	  "javac A.java; java A",
	  "42" },
	{ "this project builds", "ninja --version", false,
	  "cmake -S '" SOURCE_DIR "' -B b -G Ninja -DCMAKE_BUILD_TYPE=Debug -DBUILD_TESTING=OFF\n"
	  "ninja -C b agentd; b/bin/agentd --version",
	  "agentd " AGENTD_VERSION },
};

static const struct workload *workload;

static int take_workload(void **state)
{
	workload = *state;
	return scratch_setup(state);
}

static void introduce_user(Scratch *scratch)
{
	put_file(scratch, "../home/.gitconfig",
	         "[user]\nname = Test \\\"T\\\" User\nemail = test@example.invalid\n");
}

static void run_workload(void **state)
{
	Scratch *scratch = *state;

	if (workload->opens_sockets)
		need_namespaces();
	introduce_user(scratch);
	/* The user's real toolchains, from the scratch home. */
	for (const char *const *folder = WORDS(".cargo", ".rustup"); *folder; folder++)
		(void)!symlink(format("%s/%s", g_get_home_dir(), *folder),
		               format("%s/%s", scratch->home, *folder));

	g_autoptr(Client) client = client_start(scratch, WORDS("-o", "jail.read=" SOURCE_DIR));

	if (bash(client, workload->needs)->is_error)
		skip_because("'%s' fails, so it is not installed", workload->needs);
	assert_succeeds(call_tool(client, "bash", "{s:s, s:i}", "command",
	                          format("set -e\n%s", workload->command), "timeout", 280),
	                workload->prints);
}

static Client *start_in(Scratch *scratch, const char *folder)
{
	return client_start(scratch, WORDS("--workspace", folder));
}

static void make_repository(Scratch *scratch)
{
	need_program("git");
	introduce_user(scratch);
	host_shell(scratch,
	           "git init -q main; cd main; echo private >a; git add a; git commit -qm one");
}

static void a_linked_worktree_can_commit(void **state)
{
	make_repository(*state);
	host_shell(*state, "git -C main worktree add -q ../linked");

	g_autoptr(Client) client = start_in(*state, "linked");

	assert_succeeds(bash(client, "echo >b; git add -A; git commit -qm two"), "");
	assert_contains(host_shell(*state, "git -C main log --format=%s linked"), "two\none");
	assert_fails(bash(client, "cat ../main/a"), "");
	assert_contains(bash(client, "git config core.fsmonitor x")->text, "put back");
	assert_lacks(file_text(*state, "main/.git/config"), "fsmonitor");
}

static void a_submodule_can_commit(void **state)
{
	make_repository(*state);
	host_shell(*state, "git init -q outer; cd outer; "
	                   "git -c protocol.file.allow=always submodule -q add ../main sub");

	g_autoptr(Client) client = start_in(*state, "outer/sub");

	assert_succeeds(
		bash(client, "echo >b; git add -A; git commit -qm two; git log --format=%s"),
		"two\none");
}

static void a_forged_git_file_opens_nothing(void **state)
{
	make_repository(*state);
	host_shell(*state, "git -C main worktree add -q ../linked; mkdir forged");
	for (const char *const *target = WORDS("main/.git", "main/.git/worktrees/linked", "main");
	     *target; target++) {
		put_file(*state, "forged/.git", format("gitdir: ../%s\n", *target));

		g_autoptr(Client) client = start_in(*state, "forged");

		assert_fails(bash(client, "cat ../main/.git/HEAD || cat ../main/a"), "");
	}
}

int main(void)
{
	struct CMUnitTest tests[3 + G_N_ELEMENTS(workloads)] = {
		scratch_test(a_linked_worktree_can_commit),
		scratch_test(a_submodule_can_commit),
		scratch_test(a_forged_git_file_opens_nothing),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++)
		tests[3 + i] = (struct CMUnitTest){ workloads[i].name, run_workload, take_workload,
			                            scratch_teardown, (void *)&workloads[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
