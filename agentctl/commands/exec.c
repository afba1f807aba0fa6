#include "agentctl/command.h"
#include "agentctl/exec/profile.h"
#include "agentctl/exec/program.h"
#include "common/text.h"

static gboolean quiet;
static char *profile_name;

static const GOptionEntry flags[] = {
	{ "profile", 0, 0, G_OPTION_ARG_FILENAME, &profile_name,
	  "Use this profile, or none, and not the program's own", "NAME" },
	{ "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Do not say what the program did" },
	{ 0 },
};

static bool run_in_profile(struct cli *cli, const char *const *words, json_t *environment,
                           GError **error)
{
	g_autoptr(Profile) profile = profile_load(cli, profile_name, words[0], error);
	g_auto(GStrv) argv = profile ? profile_command_line(profile, words) : NULL;

	if (!profile || !profile_apply(profile, cli, environment, error)) {
		(*error)->domain = MISUSE; /* as for any other fault in the settings */
		return false;
	}
	return program_run(cli, &(struct program){ (const char *const *)argv, environment, quiet },
	                   error);
}

static bool run(struct cli *cli, GError **error)
{
	json_auto_t *environment = json_object();

	if (!*cli->operands)
		return misuse(error, "exec needs a program, as in: agentctl exec -- make test");
	return run_in_profile(cli, (const char *const *)cli->operands, environment, error);
}

static bool run_shell(struct cli *cli, GError **error)
{
	json_auto_t *environment = json_pack("{s:s}", "PROMPT_COMMAND",
	                                     "[[ $PS1 = '(jail) '* ]] || PS1=\"(jail) $PS1\"");

	return run_in_profile(cli, WORDS("bash"), environment, error);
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
