#include "toolworker/jailed/worker/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "policy/kernel/syscalls.h"

/* The signals that we ignore, as a program would too. Resetting all of them each time is slow. */
static sigset_t ignored;

static void find_ignored_signals(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&ignored, number);
}

static bool adopt_command_limits(const struct jail *jail, GError **error)
{
	static bool adopted;
	struct rlimit processes;

	if (adopted)
		return true;
	find_ignored_signals();
	if (jail->plan->namespaces && getrlimit(RLIMIT_NPROC, &processes) == 0) {
		processes.rlim_cur = processes.rlim_max =
			MIN(processes.rlim_max, (rlim_t)jail->plan->max_processes);
		if (setrlimit(RLIMIT_NPROC, &processes) < 0)
			return failure_errno(error, "cannot limit processes");
	}
	return adopted = syscalls_withdraw_for_commands(error);
}

/* A file, not a pipe, so that nobody has to wait for the program to read it. */
static int hold_in_memory(const char *text)
{
	auto_fd int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || !write_all(fd, text, strlen(text)) || lseek(fd, 0, SEEK_SET) < 0)
		return -1;
	return g_steal_fd(&fd);
}

struct wiring {
	const int *streams; /* stdin, stdout and stderr */
	int input;          /* the launch's, or -1 */
	bool is_attached;   /* see spawn_attached() */
	int terminal;
};

static bool keep_as(int fd, int number)
{
	return (fd == number ? fcntl(fd, F_SETFD, 0) : dup2(fd, number)) >= 0;
}

/* Returns only if it fails. */
static void become(const struct launch *launch, const struct wiring *wiring)
{
	sigset_t signals;

	sigfillset(&signals); /* or SIGTTOU would stop it on its way to the foreground */
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if ((wiring->is_attached ? setpgid(0, 0) : setsid()) < 0 ||
	    (wiring->terminal >= 0 && tcsetpgrp(wiring->terminal, getpid()) < 0))
		return;
	for (int i = 0; i < 3; i++)
		if (!keep_as(wiring->streams[i], i))
			return;
	if (wiring->input >= 0 && !keep_as(wiring->input, launch->input_fd))
		return;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&ignored, number) > 0)
			signal(number, SIG_DFL);
	sigemptyset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (chdir(launch->cwd) == 0)
		(wiring->is_attached ? execvp : execv)(launch->argv[0], (char **)launch->argv);
}

/* Not by posix_spawn(), which maps a stack each time, and refuses a script that has no #! line. The
 * child shares our memory until it runs the program, so it allocates nothing. */
static bool start(const struct jail *jail, const struct launch *launch, const struct wiring *wiring,
                  pid_t *pid, GError **error)
{
	char **own = environ;
	volatile int cause = 0;

	if (!adopt_command_limits(jail, error))
		return false;
	environ = (char **)launch->environment; /* where execvp() finds PATH */

	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0) {
		become(launch, wiring); // NOLINT(clang-analyzer-unix.Vfork)
		cause = errno;
		_exit(EXIT_FAILED);
	}
	environ = own;
	if (cause) {
		waitpid(child, NULL, 0);
		errno = cause;
	}
	*pid = child;
	return (child > 0 && !cause) || failure_errno(error, "cannot run %s", launch->argv[0]);
}

bool spawn(const struct jail *jail, const struct launch *launch, pid_t *pid, int *output,
           GError **error)
{
	auto_fd int input = launch->input ? hold_in_memory(launch->input) : -1;
	int ends[2];

	if ((launch->input && input < 0) || pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot prepare to run %s", launch->argv[0]);

	auto_fd int reading = ends[0];
	auto_fd int writing = ends[1];
	struct wiring wiring = { (int[]){ STDIN_FILENO, writing, writing }, input, .terminal = -1 };

	if (!start(jail, launch, &wiring, pid, error))
		return false;
	*output = g_steal_fd(&reading);
	return true;
}

bool spawn_open_terminal(const struct jail *jail, int *master, int *terminal, GError **error)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;

	if (!jail->plan->namespaces)
		return failure(error, "with jail.isolation=landlock the jail has no terminals");
	signal(SIGHUP, SIG_IGN); /* we must outlive the terminal, to end what ran on it */
	sigaddset(&ignored, SIGHUP);
	if ((*master = open("/dev/ptmx", flags)) < 0 || unlockpt(*master) < 0 ||
	    (*terminal = ioctl(*master, TIOCGPTPEER, flags)) < 0 ||
	    ioctl(*terminal, TIOCSCTTY, 0) < 0)
		return failure_errno(error, "cannot make a terminal");
	return true;
}

bool spawn_attached(const struct jail *jail, const struct launch *launch, const int streams[3],
                    int terminal, pid_t *pid, GError **error)
{
	return start(jail, launch, &(struct wiring){ streams, -1, true, terminal }, pid, error);
}

bool spawn_on_terminal(const struct jail *jail, const struct launch *launch, pid_t *pid,
                       int *master, GError **error)
{
	/* Wide, or a line editor would scroll sideways and show only the end of what was typed. */
	static const struct winsize size = { .ws_row = 1000, .ws_col = 1000 };
	/* Open for as long as the runner lives: a job may close it, and open /dev/tty later. */
	static int terminal;

	return spawn_open_terminal(jail, master, &terminal, error) &&
	       ((ioctl(*master, TIOCSWINSZ, &size) == 0 &&
	         fcntl(*master, F_SETFL, O_NONBLOCK) == 0) ||
	        failure_errno(error, "cannot set up a terminal")) &&
	       spawn_attached(jail, launch, (int[]){ terminal, terminal, terminal }, terminal, pid,
	                      error);
}
