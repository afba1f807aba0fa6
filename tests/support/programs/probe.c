/* A library to preload into a real program, and so into each process that it forks. At SIGUSR2 a
 * process tries what its confinement may forbid, and prints the outcomes on stderr as one line. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *paths[8];

static const char *outcome(int result)
{
	return result < 0 ? strerrorname_np(errno) : "ok";
}

/* NOLINTBEGIN(bugprone-signal-handler): the process is idle when the test signals it. */
static void probe(int signal)
{
	char line[1024];
	int saved = errno, length = snprintf(line, sizeof line, "probe %d:", getpid());

	for (const char **path = paths; *path; path++) {
		const char *name = strrchr(*path, '/') + 1;

		length += snprintf(line + length, sizeof line - length, " read-%s=%s", name,
		                   outcome(open(*path, O_RDONLY)));
		length += snprintf(line + length, sizeof line - length, " write-%s=%s", name,
		                   outcome(open(*path, O_WRONLY)));
	}
	dprintf(STDERR_FILENO, "%s chmod=%s .\n", line, outcome(chmod(paths[0] ?: "", 0666)));
	errno = saved;
}
/* NOLINTEND(bugprone-signal-handler) */

/* $PROBE lists the files, separated by colons. */
__attribute__((constructor)) static void install(void)
{
	static char list[4096];

	snprintf(list, sizeof list, "%s", getenv("PROBE") ?: "");
	for (int i = 0; i < 7 && (paths[i] = strtok(i ? NULL : list, ":"));)
		i++;
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = probe, .sa_flags = SA_RESTART },
	          NULL);
}
