/* The supervisor: the process that built the jail, and stays outside it as the worker's parent.
 * May touch:  the jail's mounts and loopback, with capabilities in the jail's user namespace alone.
 * Distrusts:  the worker, from which it takes only paths to mask and lines to log; the proxy,
 *             from which it takes only an address to bind in the jail.
 * If subverted, it can unmask the workspace's secrets, but by the time that it reads from the
 * worker it sees no more of the host than the jail does. Under Landlock alone it has no capability,
 * and only clears up. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/shared/descendants.h"
#include "toolworker/shared/orders.h"

enum {
	READ_SIZE = 4096
};

static bool relay_stderr(int fd)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (read_some(fd, text, READ_SIZE) <= 0)
		return false;

	g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);

	for (char **line = lines; *line; line++)
		if (**line)
			report("worker: %s", *line);
	return true;
}

/* Returns when the jail should end. */
static bool watch(struct build *build, int errors, const sigset_t *signals, GError **error)
{
	static char request[PATH_MAX + LONGEST_STAND_IN + 5];
	auto_fd int stop = signalfd(-1, signals, SFD_CLOEXEC);
	enum {
		STDERR,
		STOP,
		MONITOR,
		WORKER,
		MOUNTS,
		PROXY
	};
	struct pollfd watched[] = {
		[STDERR] = { errors, POLLIN },
		[STOP] = { stop, POLLIN },
		/* It hangs up to end the jail, whether or not the worker would obey. */
		[MONITOR] = { build->jail.monitor, POLLRDHUP },
		[WORKER] = { build->jail.supervisor, POLLIN },
		/* So that background jobs get no long look at a secret that the host replaced. */
		[MOUNTS] = { build->mount_events, POLLPRI },
		[PROXY] = { build->knocks, POLLIN },
	};

	while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0) {
		if (watched[STDERR].revents && relay_stderr(errors))
			continue;
		if (watched[STDERR].revents || watched[STOP].revents || watched[MONITOR].revents)
			return true;
		if (watched[PROXY].revents && !serve_proxy(build))
			watched[PROXY].fd = -1; /* the monitor will end the jail */
		if (!watched[WORKER].revents && !watched[MOUNTS].revents)
			continue;

		ssize_t length = watched[WORKER].revents
		                         ? read(build->jail.supervisor, request, sizeof request - 3)
		                         : 0;
		char answer;

		if (watched[WORKER].revents && length < 1)
			return true;
		memset(request + length, 0, 3);
		if (!take_mask_request(build, request, length, &answer, error))
			return false;
		/* The event for a mask just added is no reason to look at all the others. */
		if (*request && *request != MASK_RESTORE)
			poll(&watched[MOUNTS], 1, 0);
		if (watched[WORKER].revents &&
		    send(build->jail.supervisor, &answer, 1, MSG_DONTWAIT) != 1)
			return true;
	}
	return failure_errno(error, "poll");
}

/* Most of its Landlock rules are for /etc, so they are added here while it does the rest. */
static bool help_worker(struct build *build, GError **error)
{
	bool granted = grant_etc(build, error);

	release_fd(&build->ruleset);
	if (granted) /* if it has ended, it has said why */
		write_all(build->jail.supervisor, "", 1);
	reap_holder(build);
	remove_marks(build);
	return granted;
}

G_NORETURN static void supervise(struct build *build, pid_t worker, int errors,
                                 const sigset_t *signals)
{
	enum syscalls lists = SYSCALLS_FILES | SYSCALLS_OPENAT2 | SYSCALLS_FORK | SYSCALLS_MOUNT;
	g_autoptr(GError) error = NULL;

	if (build->plan->network.enabled) /* it is in the jail's network namespace */
		lists |= SYSCALLS_NETWORK;
	/* It holds the worker's socket, so the monitor sees that close only when all have died. */
	if (!help_worker(build, &error) ||
	    !(build->plan->namespaces || drop_capabilities(&error)) ||
	    !forbid_new_privileges(&error) || !syscalls_allow_only(lists, &error) ||
	    !watch(build, errors, signals, &error))
		report("ending the jail: %s", error->message);
	/* The kernel ends a PID namespace with its first process. */
	kill(worker, SIGKILL);
	waitpid(worker, NULL, 0);
	if (!build->plan->namespaces)
		descendants_end(NULL, NULL);
	remove_scratch(build);
	if (error)
		order_fail(build->jail.monitor, error->message);
	_exit(EXIT_DONE);
}

bool fork_worker(struct build *build, GError **error)
{
	int link[2], errors[2];
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	/* Set now, since changing ids clears it. If the launcher has died already, so has the
	 * monitor, and the worker will find its socket closed. */
	if (sigprocmask(SIG_SETMASK, &signals, NULL) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(errors, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0)
		return failure_errno(error, "setting up");

	pid_t worker = fork();

	if (worker < 0)
		return failure_errno(error, "fork");
	build->jail.supervisor = link[worker == 0];
	close(link[worker != 0]);
	if (worker > 0) {
		close(errors[1]);
		supervise(build, worker, errors[0], &signals);
	}
	build->scratch = NULL; /* the supervisor's to remove */
	build->holder = 0;

	/* No descriptor of the host's stays, least of all the user's terminal. */
	auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	return (sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0 && setsid() >= 0 &&
	        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
	        dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
	        dup2(errors[1], STDERR_FILENO) >= 0) ||
	       failure_errno(error, "setting up");
}
