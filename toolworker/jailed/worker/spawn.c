#include "toolworker/jailed/worker/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/files.h"
#include "common/scope.h"
#include "policy/kernel/syscalls.h"

static bool adopt_command_limits(const struct jail *jail, GError **error)
{
	static bool adopted;
	struct rlimit processes;

	if (adopted)
		return true;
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

bool spawn(const struct jail *jail, const struct launch *launch, pid_t *pid, int *output,
           GError **error)
{
	auto_fd int input = launch->input ? hold_in_memory(launch->input) : -1;
	int ends[2];

	if (!adopt_command_limits(jail, error))
		return false;
	if ((launch->input && input < 0) || pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot prepare to run %s", launch->argv[0]);

	auto_fd int reading = ends[0];
	auto_fd int writing = ends[1];
	posix_spawn_file_actions_t files __attribute__((cleanup(posix_spawn_file_actions_destroy)));
	posix_spawnattr_t attributes __attribute__((cleanup(posix_spawnattr_destroy)));
	sigset_t signals;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, writing, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, writing, STDERR_FILENO);
	if (input >= 0)
		posix_spawn_file_actions_adddup2(&files, input, launch->input_fd);
	posix_spawn_file_actions_addchdir_np(&files, launch->cwd);

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
	                                              POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);

	errno = posix_spawn(pid, launch->argv[0], &files, &attributes, (char **)launch->argv,
	                    launch->environment);
	if (errno != 0)
		return failure_errno(error, "cannot run %s", launch->argv[0]);
	*output = g_steal_fd(&reading);
	return true;
}
