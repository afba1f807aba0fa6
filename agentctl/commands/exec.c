#include "agentctl/command.h"
#include "agentctl/exec/program.h"
#include "common/text.h"

static gboolean quiet;

static const GOptionEntry flags[] = {
	{ "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Do not say what the program did" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	if (!*cli->operands)
		return misuse(error, "exec needs a program, as in: agentctl exec -- make test");
	return program_run(cli,
	                   &(struct program){ (const char *const *)cli->operands, .quiet = quiet },
	                   error);
}

static bool run_shell(struct cli *cli, GError **error)
{
	json_auto_t *environment = json_pack("{s:s}", "PROMPT_COMMAND",
	                                     "[[ $PS1 = '(jail) '* ]] || PS1=\"(jail) $PS1\"");

	return program_run(cli, &(struct program){ WORDS("bash"), environment, quiet }, error);
}

const struct command exec_command = {
	.name = "exec",
	.operands = "-- PROGRAM [ARG...]",
	.summary = "Run any program in the jail",
	.flags = flags,
	.takes_program = true,
	.run = run,
};

const struct command shell_command = {
	.name = "shell",
	.summary = "Run bash in the jail",
	.flags = flags,
	.run = run_shell,
};
