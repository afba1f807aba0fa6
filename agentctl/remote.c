#include "agentctl/remote.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/socket.h"

enum {
	PATIENCE_SECONDS = 4 /* for the far end to cancel its calls, and put that on record */
};

static void run_for(int client, const char *command)
{
	struct ucred peer;
	sigset_t none;

	/* An abstract socket is open to every user, and the command has this one's credentials. */
	if (!socket_peer(client, &peer, NULL) || peer.uid != getuid() || fork() != 0)
		return;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (dup2(client, STDIN_FILENO) >= 0 && dup2(client, STDOUT_FILENO) >= 0)
		execl("/bin/sh", "sh", "-c", command, NULL);
	report("cannot run the remote command: %s", g_strerror(errno));
	_exit(EXIT_FAILED);
}

static void end_all(int signal G_GNUC_UNUSED)
{
	kill(0, SIGKILL);
}

void remote_main(int listener, const char *command)
{
	sigset_t stop;

	close_all_except(&listener, 1);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_SETMASK, &stop, NULL);

	struct pollfd sources[] = { { listener, POLLIN },
		                    { signalfd(-1, &stop, SFD_CLOEXEC), POLLIN } };

	while (sources[1].fd >= 0 && poll(sources, G_N_ELEMENTS(sources), -1) > 0 &&
	       !sources[1].revents) {
		auto_fd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (client < 0)
			break;
		run_for(client, command);
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
	}
	close(listener);
	signal(SIGALRM, end_all);
	alarm(PATIENCE_SECONDS);
	while (wait(NULL) > 0)
		continue;
	_exit(EXIT_DONE);
}
