/* The warden: the process that built the jail, and stays outside it as the worker's parent.
 * May touch:  the jail's mounts, with capabilities in the jail's user namespace alone.
 * Distrusts:  the worker, from which it takes only a nudge to restore covers, and lines to log.
 * If subverted, it can uncover the workspace's secrets, but it sees no more of the host than the
 * jail does. Under Landlock alone it has no capability, and only clears up. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/supervisor/masks.h"
#include "toolworker/host/supervisor/steps.h"
#include "toolworker/shared/descendants.h"

enum {
	COMPLAINT_SIZE = 4096
};

static bool relay_complaints(int fd)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (read_some(fd, text, COMPLAINT_SIZE) <= 0)
		return false;

	g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);

	for (char **line = lines; *line; line++)
		if (**line)
			report("worker: %s", *line);
	return true;
}

/* Returns when the jail should end. */
static bool watch(struct jail *jail, int complaints, const sigset_t *signals, GError **error)
{
	auto_fd int stop = signalfd(-1, signals, SFD_CLOEXEC);
	enum {
		COMPLAINTS,
		STOP,
		WORKER,
		MOUNTS
	};
	struct pollfd watched[] = {
		[COMPLAINTS] = { complaints, POLLIN },
		[STOP] = { stop, POLLIN },
		[WORKER] = { jail->warden, POLLIN },
		/* So that background jobs get no long look at a secret that the host replaced. */
		[MOUNTS] = { jail->mount_events, POLLPRI },
	};
	char nudge;

	while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0) {
		if (watched[COMPLAINTS].revents && relay_complaints(complaints))
			continue;
		if (watched[COMPLAINTS].revents || watched[STOP].revents)
			return true;
		if (watched[WORKER].revents && read(jail->warden, &nudge, 1) != 1)
			return true;
		if (!covers_restore(jail, error))
			return false;
		if (watched[WORKER].revents && send(jail->warden, &nudge, 1, MSG_DONTWAIT) != 1)
			return true;
	}
	return failure_errno(error, "poll");
}

G_NORETURN static void stand_guard(struct jail *jail, pid_t worker, int complaints,
                                   const sigset_t *signals)
{
	enum syscalls lists = SYSCALLS_FILES | SYSCALLS_OPENAT2 | SYSCALLS_FORK | SYSCALLS_MOUNT;
	g_autoptr(GError) error = NULL;

	/* It holds the worker's socket, so the monitor sees that close only when all have died. */
	if (!(jail->plan->namespaces || drop_capabilities(&error)) ||
	    !forbid_new_privileges(&error) || !syscalls_allow_only(lists, &error) ||
	    !watch(jail, complaints, signals, &error))
		report("ending the jail: %s", error->message);
	/* The kernel ends a PID namespace with its first process. */
	kill(worker, SIGKILL);
	waitpid(worker, NULL, 0);
	if (!jail->plan->namespaces)
		tree_end(NULL, NULL);
	remove_scratch(jail);
	_exit(EXIT_DONE);
}

bool fork_worker(struct jail *jail, GError **error)
{
	int link[2], complaints[2];
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	/* Set now, since changing ids clears it. If the launcher has died already, so has the
	 * monitor, and the worker will find its socket closed. */
	if (sigprocmask(SIG_SETMASK, &signals, NULL) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(complaints, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
		return failure_errno(error, "setting up");

	pid_t worker = fork();

	if (worker < 0)
		return failure_errno(error, "fork");
	jail->warden = link[worker == 0];
	close(link[worker != 0]);
	if (worker > 0) {
		close(complaints[1]);
		stand_guard(jail, worker, complaints[0], &signals);
	}
	jail->scratch = NULL; /* the warden's to remove */

	/* No descriptor of the host's stays, least of all the user's terminal. */
	auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	return (sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0 && setsid() >= 0 &&
	        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
	        dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
	        dup2(complaints[1], STDERR_FILENO) >= 0) ||
	       failure_errno(error, "setting up");
}
