#include "tests/support/scratch.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"

static GSList *strings, *children;

const char *until_teardown(char *text)
{
	strings = g_slist_prepend(strings, text);
	return text;
}

static int exit_status(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool namespaces_work(void)
{
	static int status = -1;

	if (status < 0) {
		pid_t child = fork();

		if (child == 0)
			_exit(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) < 0 ||
			      mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0);
		waitpid(child, &status, 0);
	}
	return status == 0;
}

void need_namespaces(void)
{
	if (!namespaces_work())
		skip_because("this machine forbids user namespaces");
}

void need_program(const char *name)
{
	if (!until_teardown(g_find_program_in_path(name)))
		skip_because("%s is not installed", name);
}

void scratch_setenv(Scratch *scratch, const char *name, const char *value)
{
	scratch->environment = g_environ_setenv(scratch->environment, name, value, true);
}

int scratch_setup(void **state)
{
	Scratch *scratch = *state = g_new0(Scratch, 1);

	scratch->root = path_resolve(until_teardown(g_dir_make_tmp("agentd-test-XXXXXX", NULL)));
	scratch->workspace = g_build_filename(scratch->root, "work", NULL);
	scratch->home = g_build_filename(scratch->root, "home", NULL);
	scratch->state = g_build_filename(scratch->home, ".local/state/agentd", NULL);
	scratch_setenv(scratch, "HOME", scratch->home);
	scratch_setenv(scratch, "PATH", g_getenv("PATH"));
	scratch_setenv(scratch, "LANG", "C.UTF-8");
	for (const char *const *name = WORDS("ASAN_OPTIONS", "G_SLICE"); *name; name++)
		if (g_getenv(*name))
			scratch_setenv(scratch, *name, g_getenv(*name));
	if (!namespaces_work())
		put_file(scratch, "../home/.config/agentd/agentd.conf",
		         "[jail]\nisolation=landlock\n");
	return g_mkdir_with_parents(scratch->workspace, 0755) ||
	       g_mkdir_with_parents(scratch->home, 0755);
}

int scratch_teardown(void **state)
{
	Scratch *scratch = *state;

	while (children)
		stop_program(GPOINTER_TO_INT(children->data), SIGTERM);

	const char *const *remove =
		WORDS("/bin/sh", "-c", "chmod -R u+rwx \"$0\"; rm -rf \"$0\"", scratch->root);
	bool removed = g_spawn_sync("/", (char **)remove, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL,
	                            NULL, NULL, NULL, NULL, NULL);

	g_slist_free_full(g_steal_pointer(&strings), g_free);
	g_strfreev(scratch->environment);
	g_free(scratch->root);
	g_free(scratch->workspace);
	g_free(scratch->home);
	g_free(scratch->state);
	g_free(scratch);
	return !removed;
}

const char *scratch_path(Scratch *scratch, const char *path)
{
	return until_teardown(g_canonicalize_filename(path, scratch->workspace));
}

void put_bytes(Scratch *scratch, const char *path, const char *bytes, size_t length)
{
	const char *full = scratch_path(scratch, path);

	assert_int_equal(g_mkdir_with_parents(until_teardown(g_path_get_dirname(full)), 0755), 0);

	/* By one descriptor, since a guard may take the name away at any moment. */
	auto_fd int fd = open(full, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	assert_true(fd >= 0 && write_all(fd, bytes, length));
	assert_int_equal(ftruncate(fd, (off_t)length), 0);
}

void put_file(Scratch *scratch, const char *path, const char *text)
{
	put_bytes(scratch, path, text, strlen(text));
}

const char *file_text(Scratch *scratch, const char *path)
{
	char *text = NULL;

	g_file_get_contents(scratch_path(scratch, path), &text, NULL, NULL);
	return until_teardown(text);
}

bool file_exists(Scratch *scratch, const char *path)
{
	return g_file_test(scratch_path(scratch, path),
	                   G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
}

static void prepare_child(void *unused)
{
	signal(SIGPIPE, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

struct run run_program(Scratch *scratch, const char *const *argv)
{
	g_autoptr(GError) error = NULL;
	char *out = NULL, *err = NULL;
	int status = 0;

	g_spawn_sync(scratch->workspace, (char **)argv, scratch->environment, G_SPAWN_SEARCH_PATH,
	             prepare_child, NULL, &out, &err, &status, &error);
	assert_no_error(error);
	return (struct run){ exit_status(status), until_teardown(out), until_teardown(err) };
}

const char *host_shell(Scratch *scratch, const char *command)
{
	struct run run = run_program(scratch, WORDS("bash", "-ec", command));

	if (run.status != 0)
		fail_msg("%s: status %d: %s%s", command, run.status, run.out, run.err);
	return run.out;
}

pid_t start_program(Scratch *scratch, const char *const *argv, int *socket)
{
	g_autoptr(GError) error = NULL;
	int pair[2] = { -1, -1 };
	pid_t pid = 0;

	if (socket) {
		assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
		*socket = pair[0];
	}
	g_spawn_async_with_fds(scratch->workspace, (char **)argv, scratch->environment,
	                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL,
	                       &pid, pair[1], pair[1], -1, &error);
	release_fd(&pair[1]);
	assert_no_error(error);
	children = g_slist_prepend(children, GINT_TO_POINTER(pid));
	return pid;
}

int stop_program(pid_t pid, int signal)
{
	int status = 0;

	children = g_slist_remove(children, GINT_TO_POINTER(pid));
	kill(pid, signal);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return exit_status(status);
}
