#include "toolworker/jailed/worker/command.h"
#include "toolworker/jailed/worker/workspace.h"

#define ARGS(ARG) \
	ARG(string, command, REQUIRED, "The command, in bash.") \
	ARG(number, timeout, DEFAULT(120), \
	    "Seconds before it is killed, with all that it started.") \
	ARG(string, cwd, OPTIONAL, "Folder to start in, relative to the workspace.") \
	ARG(flag, background, DEFAULT(false), \
	    "Start it as a job, with no timeout, and return at once.") \
	ARG(flag, terminal, DEFAULT(false), \
	    "Start it as a job on a terminal, for a REPL, a debugger or a program that asks questions. Type to it with job_input.")

TOOL(bash, ARGS,
     "Run a command in a fresh bash that starts in the workspace; cd and variables do not carry "
     "over. Stdin is empty. Files in $TMPDIR and processes left in the background last for the "
     "conversation. Long output is cut in the middle and saved to a file that the result names.",
     .kind = "execute", .runs = RUNS_COMMANDS, .shell_argument = "command",
     .time_argument = "timeout");

enum {
	LONGEST_ARGUMENT = 100 << 10, /* the kernel refuses 128 KiB */
	LONGEST_COMMAND = 4 << 20,    /* a longer one is refused */
};

static bool run(struct call *call, const struct args *args, GError **error)
{
	g_autofree char *inside = workspace_resolve(call->workspace, args->cwd ?: ".", error);
	size_t length = strlen(args->command);

	if (!inside)
		return false;

	g_autofree char *cwd = g_canonicalize_filename(inside, call->workspace->path);
	bool fits = length <= LONGEST_ARGUMENT;
	const char *script = fits ? args->command : "eval \"$(cat <&3)\" 3<&-";
	struct launch launch = {
		.argv = (const char *const[]){ call->extras->jail->plan->shell, "-c", "--", script,
		                               "bash", NULL },
		.environment = call->extras->jail->environment,
		.cwd = cwd,
		.input = fits ? NULL : args->command,
		.input_fd = 3,
		.on_terminal = args->terminal,
	};

	if (length > LONGEST_COMMAND)
		return failure(error, "the command is over %d MiB", LONGEST_COMMAND >> 20);
	if (args->cwd && !g_file_test(cwd, G_FILE_TEST_IS_DIR))
		return failure(error, "cwd %s is not a folder", args->cwd);
	if (args->terminal && !fits)
		return failure(error, "a command on a terminal can have up to %d KiB",
		               LONGEST_ARGUMENT >> 10);
	if (args->background || args->terminal)
		return command_run_in_background(call, &launch, error);
	if (args->timeout <= 0)
		return failure(error, "timeout must be more than 0; for no limit, use background");
	return command_run(call, &launch, args->timeout, error);
}
