/* syscall NUMBER [ARGUMENT...]: makes one system call, and prints "ok" or the error's name. An
 * argument that is not a number is passed as a string. Tests run it in the jail. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long words[7] = { 0 };

	for (int i = 1; i < argc && i <= 7; i++) {
		char *end;

		words[i - 1] = strtol(argv[i], &end, 0);
		if (*end)
			words[i - 1] = (long)argv[i];
	}

	long result = syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);

	dprintf(STDOUT_FILENO, "%s\n", result < 0 ? strerrorname_np(errno) : "ok");
	_exit(0);
}
